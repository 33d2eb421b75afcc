"""``cladence tree``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from cladence.cli.options import PRINT_ONLY, Flag, Output

if TYPE_CHECKING:
    from cladence.tree import Tree

WRITES = (
    "annotated_tree.nex tree.nwk branches.csv alignments.csv coverage.csv models.csv distances.csv "
    "distances.nex network.graphml tree distances network"
)
MOST_TIPS_PRINTED = 200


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
    bootstrap
        How many times to resample sites, to measure support for each branch.
    neighbor_net
        Also save a NeighborNet under --out. It needs the neighbornet extra.
    seed
        The same seed gives the same bootstrap.
    workers
        How many replicates run at once; by default one for each core.
    scheduler
        The address of a Dask scheduler on which to run the replicates.
    """
    from cladence.base.errors import InputError
    from cladence.cli.deliver import deliver, require_writable
    from cladence.parallel import running
    from cladence.sequences.genes import as_alignments
    from cladence.sequences.inference import checked_method, join
    from cladence.sequences.matrix import distances
    from cladence.sequences.network import neighbor_net_library

    method = checked_method(method, distance, outgroup, bootstrap, seed, workers)
    require_writable(output, f"{WRITES} splits.csv neighbor-net" if neighbor_net else WRITES)
    if neighbor_net:
        if output.out is None:
            raise InputError("A NeighborNet is saved as files, so --neighbor-net needs --out.")
        neighbor_net_library()
    read = as_alignments(alignments, kind)
    measured = distances(read, distance, gaps=gaps, weights=weight, drop=drop or (), min_sites=min_sites)
    with running(workers, scheduler, "Bootstrap"):
        result = join(measured, method, outgroup, bootstrap, seed, workers, progress="Bootstrap")
    if neighbor_net:
        result = replace(result, split_network=measured.neighbor_net())
    deliver(result, output, alignments, None if output.out is None else result.files())
    if output.out is None and not output.json:
        print(f"\n{_in_brief(result.tree)}")


def _in_brief(tree: "Tree") -> str:
    """For a run that saves nothing."""
    if tree.n_tips > MOST_TIPS_PRINTED:
        return "The tree is too long to print: use --out or --json."
    rounded = tree.with_lengths([float(f"{length:.4g}") for length in tree.lengths])
    return f"The tree, with rounded lengths (--out saves it in full, and draws it):\n{rounded.to_newick()}"
