"""What every command on trees and a table does: read, analyse once or many times, deliver."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cladence.base.errors import InputError
from cladence.cli.columns import by_species, column, groups_by_species
from cladence.cli.deliver import deliver, require_writable
from cladence.cli.options import Inputs, Output, Traits
from cladence.cli.synonyms import GivenSynonyms
from cladence.data.states import is_discrete
from cladence.inference.result import Result
from cladence.io.tables import read_traits
from cladence.io.trees import read_tree
from cladence.parallel import Checkpoint, running
from cladence.pooling.source import TreeSample
from cladence.tree import Tree

OnTable = Callable[[Tree, pd.DataFrame], Result]

POOLED_FILES = (
    "coefficients.csv statistics.csv choices.csv clades.csv per_tree.csv notes.csv failures.csv "
    "clades coefficients spread"
)


def run_analysis(
    analyse: OnTable,
    inputs: Inputs,
    output: Output,
    *,
    writes: str = "",
    many_traits: bool = False,
    files: Sequence[Path | None] = (),
    repeated: OnTable | None = None,
    prepare: Callable[[Tree, pd.DataFrame], pd.DataFrame] | None = None,
) -> None:
    """Read both files, analyse them and deliver the result, pooled if there are several trees.

    Args:
        writes: The result's tables and figures, as `require_writable` takes them.
        many_traits: Whether the result has parts, such as responses, which are pooled in traits.csv.
        files: Any other files that `analyse` reads.
        repeated: A quicker form of `analyse`, for a sample of trees.
        prepare: What to do to the table once, with the first tree.
    """
    read = _Read(inputs, output, writes, files)
    table = read.table if prepare is None else prepare(read.tree, read.table)
    on_each = analyse if repeated is None or read.sample.size == 1 else repeated
    read.deliver(lambda tree, _: on_each(tree, table), many_traits=many_traits)


def run_each_trait(
    analyse: Callable[[Tree, pd.Series, pd.Series | None], Result],
    traits: Traits,
    inputs: Inputs,
    output: Output,
    *,
    writes: str = "",
    group: str | None = None,
    files: Sequence[Path | None] = (),
    takes_discrete: bool = False,
) -> None:
    """As `run_analysis`, for `analyse(tree, trait, the column called group)` on each trait.

    If the analysis `takes_discrete` traits, --log leaves those as they are.
    """
    traits.require_named()
    read = _Read(inputs, output, writes, files)
    beside = None if group is None else column(read.table, group)
    if traits.trait:
        columns = read.table[list(dict.fromkeys(column(read.table, name).name for name in traits.trait))]
    else:
        from cladence.formulas import numeric_columns

        columns = numeric_columns(read.table if beside is None else read.table.drop(columns=beside.name))

    logged = set(columns) if traits.log else set()
    if takes_discrete and not inputs.table.individuals:
        of_tips = columns[columns.index.isin(read.tree.tip_index)]
        logged = {name for name in logged if not is_discrete(of_tips[name])}

    def on_trait(tree: Tree, y: pd.Series) -> Result:
        individuals = inputs.table.individuals
        groups = None if beside is None else groups_by_species(tree, beside, individuals=individuals)
        return analyse(tree, by_species(tree, y, log=y.name in logged, individuals=individuals), groups)

    if columns.shape[1] == 1:
        only = columns.iloc[:, 0]
        read.deliver(lambda tree, _: on_trait(tree, only))
    else:
        # Results name each trait as it was analysed.
        names = {f"log({name})" if name in logged else name: name for name in columns}
        labelled = columns.set_axis(list(names), axis=1)
        read.deliver(lambda tree, y: on_trait(tree, y.rename(names[y.name])), labelled, many_traits=True)


class _Read:
    """A command's inputs, read. `tree` is the first of the sample."""

    def __init__(
        self, inputs: Inputs, output: Output, writes: str, files: Sequence[Path | None] = ()
    ) -> None:
        synonyms = GivenSynonyms(inputs.table.synonyms)
        require_writable(output, f"dropped.csv {writes} {synonyms.writes}")
        self.run, self.output, self.summary_tree = inputs.run, output, inputs.sample.summary_tree
        self.sample = TreeSample.from_file(inputs.tree, inputs.sample.burnin, inputs.sample.thin)
        if self.sample.size == 1 and self.summary_tree is not None:
            raise InputError(f"--summary-tree is for a sample of trees, and {inputs.tree} holds one.")
        self.tree = self.sample.first_tree()
        reading: dict[str, Any] = {**asdict(inputs.table), "synonyms": synonyms.pairs}
        self.table = read_traits(inputs.traits, self.tree, **reading)
        self.records = synonyms.files()
        paths = inputs.tree, inputs.traits, *synonyms.inputs, self.summary_tree, *files
        self.files = [path for path in paths if path]

    def deliver(
        self,
        analyse: Callable[[Tree, Any], Result],
        traits: pd.DataFrame | None = None,
        *,
        many_traits: bool = False,
    ) -> None:
        """Analyse once or, given several trees or `traits`, for each of them."""
        with ExitStack() as stack:
            checkpoint = partial(self._checkpoint, stack)
            if self.sample.size == 1 and traits is None:
                stack.enter_context(running(self.run.workers, self.run.scheduler, "Working", checkpoint))
                result = analyse(self.tree, None)
            else:
                from cladence.pooling.study import run_study

                # Only now is a run known to have many trees or traits, and so further tables.
                require_writable(self.output, f"{POOLED_FILES} traits.csv" if many_traits else POOLED_FILES)
                summary_tree = None if self.summary_tree is None else read_tree(self.summary_tree)
                stack.enter_context(running(self.run.workers, self.run.scheduler, "Working"))
                result = run_study(
                    analyse, self.sample, traits, summary_tree=summary_tree, workers=self.run.workers,
                    progress=True, checkpoint=checkpoint(),
                )  # fmt: skip
            deliver(result, self.output, self.files, self.records)

    def _checkpoint(self, stack: ExitStack) -> Checkpoint | None:
        """Made only when needed, since it reads every input again for its checksum."""
        from cladence.cli.resume import resumable

        return stack.enter_context(resumable(self.files, self.run, self.output))
