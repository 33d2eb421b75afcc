"""``cladence tree``."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from cladence.cli.date import RELATIVE_TIME, DatingOptions
from cladence.cli.date import WRITES as DATED_WRITES
from cladence.cli.options import PRINT_ONLY, Flag, Output

if TYPE_CHECKING:
    from cladence.tree import Tree

WRITES = (
    "annotated_tree.nex tree.nwk branches.csv alignments.csv coverage.csv models.csv distances.csv "
    "distances.nex network.graphml tree distances network"
)


def tree(
    alignments: Annotated[list[Path], Parameter(negative="")],
    /,
    *,
    distance: Literal["corrected", "shared-path", "printed-product", "p", "jukes-cantor"] = "corrected",
    method: Literal["likelihood", "nj", "upgma"] | None = None,
    gaps: Literal["once", "letter", "missing"] | None = None,
    kind: Literal["dna", "rna", "protein", "codon", "morphology"] | None = None,
    weight: Annotated[list[float] | None, Parameter(negative="")] = None,
    drop: Annotated[list[str] | None, Parameter(negative="")] = None,
    min_sites: int = 0,
    outgroup: Annotated[list[str] | None, Parameter(negative="")] = None,
    synonyms: Path | None = None,
    date: Flag = False,
    ages: DatingOptions = RELATIVE_TIME,
    bootstrap: int = 0,
    neighbor_net: Flag = False,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    output: Output = PRINT_ONLY,
) -> None:
    """A tree and a network from one or more alignments.

    Parameters
    ----------
    alignments
        FASTA, PHYLIP or NEXUS files. They may hold different species and kinds of data.
    distance
        How species are compared. The printed product is the published formula, which does not work.
    method
        Maximum likelihood, plain neighbour joining, or UPGMA, which assumes a molecular clock. By default
        likelihood, or nj if --distance is not corrected.
    gaps
        Count each run of gaps once, each gap as a letter, or gaps as missing. By default: once for the
        corrected distance, missing for p and Jukes-Cantor, and otherwise letter.
    kind
        The kind of data, if not what the files show. Codons are read only on request.
    weight
        How much one site of an alignment counts. Repeat it for each alignment, in order.
    drop
        A species to leave out; repeat it for several.
    min_sites
        Leave out each species that has a letter at fewer sites than this.
    outgroup
        A species to root on; repeat it for several. By default the root is at the midpoint.
    synonyms
        A table of pairs of names that are one species. It keeps its name in the first alignment that has it.
    date
        Also date the tree, as cladence date does. Any age implies this; without one, time is relative.
    bootstrap
        How many times to resample sites, to measure support for each branch.
    neighbor_net
        Also save a NeighborNet under --out. It needs the neighbornet extra.
    seed
        The same seed gives the same bootstrap and draws.
    workers
        How many replicates run at once; by default one for each core.
    scheduler
        The address of a Dask scheduler on which to run the replicates.
    """
    from cladence.base.errors import InputError, note
    from cladence.cli.deliver import deliver, print_unsaved, require_writable
    from cladence.cli.synonyms import GivenSynonyms
    from cladence.parallel import running
    from cladence.sequences.genes import as_alignments, species_of, under_one_name
    from cladence.sequences.inference import checked_method, join
    from cladence.sequences.matrix import distances
    from cladence.sequences.network import neighbor_net_library

    method = checked_method(method, distance, outgroup, bootstrap, seed, workers)
    given, is_dated = GivenSynonyms(synonyms), date or ages != RELATIVE_TIME
    require_writable(output, f"{WRITES} {given.writes} {'splits.csv neighbor-net' * neighbor_net}")
    if ages.root == "find" and (outgroup or method == "upgma"):
        raise InputError("An outgroup or UPGMA places the root, so --root cannot also be find.")
    if is_dated:
        ages.require_saving(output, DATED_WRITES)
    if neighbor_net:
        if output.out is None:
            raise InputError("A NeighborNet is saved as files, so --neighbor-net needs --out.")
        neighbor_net_library()
    read = as_alignments(alignments, kind)
    read = read if given.pairs is None else under_one_name(read, given.pairs)
    outgroup, drop = (given.respelt(names, species_of(read)) for names in (outgroup, drop))
    measured = distances(read, distance, gaps=gaps, weights=weight, drop=drop, min_sites=min_sites)
    # The ages are read first, so that a fault in them costs no long work.
    dater = ages.dater(_star(measured.names), given) if is_dated else None
    with running(workers, scheduler, "Bootstrap"):
        result = join(measured, method, outgroup or None, bootstrap, seed, workers, progress="Bootstrap")
    if neighbor_net:
        result = replace(result, split_network=measured.neighbor_net())
    inputs, files = [*alignments, *ages.inputs, *given.inputs], result.files() if output.out else {}
    if dater is None:
        deliver(result, output, inputs, files | given.files())
        print_unsaved(result.tree, output)
        return

    from cladence.dating.from_alignments import DatedAlignments

    if method != "likelihood":
        note("A distance tree's deep branches are too short, so its shallow ages come out too old.")
    is_rooted = outgroup or method == "upgma" or ages.root == "keep"
    dated = dater(result.tree, n_sites=result.n_sites, root="keep" if is_rooted else "find")
    files |= dated.files(ages.draws, seed) | given.files()
    deliver(DatedAlignments(inferred=result, dated=dated), output, inputs, files)
    print_unsaved(dated.tree, output)


def _star(names: Sequence[str]) -> "Tree":
    from cladence.tree import Tree

    return Tree([-1] + [0] * len(names), [0.0] + [1.0] * len(names), ["", *names])
