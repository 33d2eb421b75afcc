"""``cladence date``."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

from cladence.base.errors import InputError, note
from cladence.cli.options import PRINT_ONLY, Output, Repeated

if TYPE_CHECKING:
    from cladence.cli.synonyms import GivenSynonyms
    from cladence.dating.result import DatedTree
    from cladence.tree import Tree

WRITES = "dated.nwk ages.csv calibrations_used.csv annotated_tree.nex dated_tree"
SAMPLE_WRITES = "dated.nwk per_tree.csv first_tree"


@Parameter(name="*", group="Dating")
@dataclass(frozen=True, kw_only=True)
class DatingOptions:
    """What is known of the ages. With nothing, time is relative.

    Parameters
    ----------
    root_age
        The root's age: 66, a range such as 60..70, a minimum 60.. or a maximum ..70.
    calibrate
        Such an age for the common ancestor of two species, as in Homo_sapiens,Pan_paniscus=6.5..10.
        May be repeated.
    calibrations
        A table of those: two columns of species, and columns headed min and max, or age.
    tip_ages
        A table of the ages of fossil or ancient tips. Tips that it leaves out are living.
    tip_dates
        A table of every tip's calendar date, as 2019-05-31 or 2019.41. Ages are then in years.
    root
        Without an outgroup: keep the tree's root, or find the one that fits best. By default one is found
        if the tree is unrooted or was rooted at its midpoint.
    draws
        Also save this many dated trees under --out, drawn from the uncertainty in the ages.
    """

    root_age: str | None = None
    calibrate: Repeated = ()
    calibrations: Path | None = None
    tip_ages: Path | None = None
    tip_dates: Path | None = None
    root: Literal["auto", "keep", "find"] = "auto"
    draws: int = 0

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.calibrations, self.tip_ages, self.tip_dates) if path]

    def require_saving(self, output: Output, writes: str = WRITES) -> None:
        """Before the work, refuse draws with nowhere to go, and files in the way."""
        from cladence.cli.deliver import require_writable
        from cladence.dating.result import DRAWS_FILE, require_draws

        require_draws(self.draws, 1)
        if self.draws and output.out is None:
            raise InputError("Drawn trees are saved as a file, so --draws needs --out.")
        require_writable(output, f"{writes} {DRAWS_FILE if self.draws else ''}")

    def dater(self, tree: Tree, synonyms: GivenSynonyms) -> Callable[..., DatedTree]:
        """`date_tree` with these ages, whose tables are read for the tips of `tree`."""
        from cladence.dating.fit import date_tree
        from cladence.dating.reading import parse_age, parse_calibration, read_calibrations, read_tip_column

        in_table = (
            [] if self.calibrations is None else read_calibrations(self.calibrations, tree, synonyms.pairs)
        )
        calibrations = [
            each._replace(names=tuple(synonyms.respelt(each.names, tree.tip_names)))
            for each in (*in_table, *map(parse_calibration, self.calibrate))
        ]
        return partial(
            date_tree,
            root_age=None if self.root_age is None else parse_age(self.root_age),
            calibrations=calibrations,
            tip_ages=self.tip_ages and read_tip_column(self.tip_ages, tree, "age", synonyms.pairs),
            tip_dates=self.tip_dates and read_tip_column(self.tip_dates, tree, "date", synonyms.pairs),
        )


RELATIVE_TIME = DatingOptions()


def date(
    tree: Path,
    /,
    *,
    ages: DatingOptions = RELATIVE_TIME,
    sites: int | None = None,
    outgroup: Repeated = (),
    synonyms: Path | None = None,
    level: float = 0.95,
    seed: int = 0,
    output: Output = PRINT_ONLY,
) -> None:
    """A dated tree, with intervals for its ages, from one in substitutions per site.

    Parameters
    ----------
    tree
        A Newick or NEXUS file, such as that of cladence tree, IQ-TREE or RAxML. Each tree in it is dated.
    sites
        The length of the alignment. By default, the sampling error of the lengths is estimated.
    outgroup
        A species to root on; repeat it for several.
    synonyms
        A table of pairs of names that are one species, for the outgroup and the ages.
    level
        The confidence level of the intervals.
    seed
        The same seed gives the same draws.
    """
    from cladence.base.notes import collecting_notes
    from cladence.cli.deliver import deliver, print_unsaved
    from cladence.cli.synonyms import GivenSynonyms
    from cladence.dating.sample import date_each
    from cladence.io.trees import read_trees

    trees, root = read_trees(tree), ages.root
    with collecting_notes() as notes:
        opening = list(islice(trees, 2))
    # The reader says that an unrooted tree is used as written, which here it is not.
    others = [each for each in notes if not each.startswith("The tree may be unrooted")]
    note(*others)
    if others != notes and root == "auto" and not outgroup and opening[0].n_children[0] == 2:
        root = "find"
    given = GivenSynonyms(synonyms)
    ages.require_saving(output, f"{WRITES if len(opening) == 1 else SAMPLE_WRITES} {given.writes}")
    rooting = given.respelt(outgroup, opening[0].tip_names) or None
    dater = partial(ages.dater(opening[0], given), n_sites=sites, outgroup=rooting, root=root, level=level)
    inputs = [tree, *ages.inputs, *given.inputs]
    if len(opening) == 1:
        dated = dater(opening[0])
        deliver(dated, output, inputs, dated.files(ages.draws, seed) | given.files() if output.out else None)
        print_unsaved(dated.tree, output)
    else:
        sample = date_each(dater, chain(opening, trees), ages.draws, seed)
        deliver(sample, output, inputs, sample.files | given.files())
