"""Options that several commands share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from cyclopts import Parameter

from cladence.base.errors import InputError

Value = TypeVar("Value")
Several = Annotated[tuple[Value, ...], Parameter(negative="", show_default=False)]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Inference = Annotated[
    Literal["robust", "classical"],
    Parameter(
        help="Robust tests hold when lineages differ in speed; classical ones are those of R's phylolm."
    ),
]
Repeated = Annotated[tuple[str, ...], Parameter(negative="", show_default=False, consume_multiple=False)]


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What to tell the reader when a table does not settle it.

    Parameters
    ----------
    species_column
        The heading of the column of species; by default, the column that matches the tips.
    header_line
        The line or row of the headings, counting from 1.
    sheet
        The sheet of a workbook.
    decimal
        The decimal mark, which settles what 1,234 means.
    missing
        A further spelling of a missing value, as in --missing=-999. May be repeated.
    not_missing
        A spelling that only looks like one, such as NA for North America. May be repeated.
    ignore_suffixes
        Match names that differ in a suffix, such as _ott123, _FAMILY_ORDER or a voucher.
    synonyms
        A table with two names of one species in each row, in either order. cladence check can draft it.
    trait_column
        In a table with a row for each trait and species, the column that names the traits.
    value_column
        In such a table, the column of their values.
    individuals
        The rows are individuals, several to a species. pgls models them; other analyses take species' means.
    """

    species_column: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Several[str] = ()
    not_missing: Repeated = ()
    ignore_suffixes: Flag = False
    synonyms: Path | None = None
    trait_column: str | None = None
    value_column: str | None = None
    individuals: Flag = False


FIND_ALL = TableOptions()


@Parameter(name="*", group="A sample of trees")
@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """Which trees to use from a file that holds several.

    Parameters
    ----------
    burnin
        How many trees to skip at the start or, if below 1, what share of them.
    thin
        Of the rest, take the first and then one in this many.
    summary_tree
        A file with the tree on whose clades rates are summarised; by default, the first tree used.
    """

    burnin: float = 0
    thin: int = 1
    summary_tree: Path | None = None


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where replicated work runs. Results do not depend on it.

    Parameters
    ----------
    workers
        The number of cores to use; by default, all of them for a long run.
    scheduler
        The address of a Dask scheduler to run on, such as tcp://HOST:8786.
    restart
        Start again, instead of resuming an interrupted run.
    """

    workers: int | None = None
    scheduler: str | None = None
    restart: Flag = False


ALL_TREES, LOCALLY = SampleOptions(), RunOptions()


@Parameter(name="*")
@dataclass(frozen=True)
class Inputs:
    """A tree file and a trait table.

    Parameters
    ----------
    tree
        A Newick or NEXUS file, of one tree or a sample.
    traits
        A table with a row for each species: delimited text or a workbook.
    """

    tree: Path
    traits: Path
    table: TableOptions = field(default=FIND_ALL, kw_only=True)
    sample: SampleOptions = field(default=ALL_TREES, kw_only=True)
    run: RunOptions = field(default=LOCALLY, kw_only=True)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Traits:
    """Which columns to analyse. A command rewords the help of one as ``chosen.trait``.

    Parameters
    ----------
    trait
        The column to analyse; repeat it for several.
    all_traits
        Analyse every column of numbers.
    log
        Take natural logarithms first.
    """

    trait: Repeated = ()
    all_traits: Flag = False
    log: Flag = False

    def require_named(self) -> None:
        if bool(self.trait) == self.all_traits:
            raise InputError("Name the traits with --trait, or take them all with --all-traits.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TestedTraits(Traits):
    """The same, for an analysis with intervals and tests.

    Parameters
    ----------
    level
        The confidence level of the intervals.
    """

    level: float = 0.95


UNNAMED = TestedTraits()


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where results go.

    Parameters
    ----------
    json
        Print one JSON document instead of the summary.
    out
        A folder for the report, tables and figures.
    figures
        Draw figures under --out.
    """

    json: Flag = False
    out: Path | None = None
    figures: bool = True


PRINT_ONLY = Output()
