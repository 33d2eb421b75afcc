"""A tree, or each tree of a sample, rooted, pruned, renamed or mended for analysis."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cladence import limits
from cladence.base.counts import counted
from cladence.base.errors import InputError, listed
from cladence.figures import Figure
from cladence.inference.result import Result
from cladence.inference.wording import paragraphs, sentences
from cladence.io.comments import unread
from cladence.io.name_tables import as_synonyms, name_pairs
from cladence.io.trees import (
    burnt_in,
    count_trees,
    naming_tree,
    require_sampling,
    sampled,
    sign_of_no_root,
    unparsed_trees,
)
from cladence.studies.edits import Edits, Plan
from cladence.text.newick import CLOCK_RATE_NOTE, clock_rate, parse_statement
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

MOST_OUTCOMES_SHOWN = 4
GRAFEN = (
    "Grafen, A. (1989). The phylogenetic regression. Philosophical Transactions of the Royal Society of "
    "London B 326: 119–157."
)

Named = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prepared(Result):
    """Trees that were prepared, and what was done to them.

    Attributes:
        tree: The tree; the first, of a sample.
        newick: Each tree as text.
        steps: What each step did, in how many trees, and the number of the first of them.
        tips: The tips that were renamed, dropped or chosen among others, and in how many trees.
    """

    title = "Prepared tree"
    figure_name = "tree"
    tree: Tree
    newick: tuple[str, ...]
    steps: pd.DataFrame
    tips: pd.DataFrame
    plan: Plan

    def trees(self) -> Iterator[Tree]:
        """Each tree, one at a time."""
        return map(Tree.from_newick, self.newick)

    def summary(self) -> str:
        count, tree = len(self.newick), self.tree
        which = "The prepared tree" if count == 1 else f"Prepared {count:,} trees. The first"
        shape = "is ultrametric" if tree.is_ultrametric else "is not ultrametric"
        lines = []
        for step, rows in self.steps.groupby(level=0, sort=False):
            shown = rows[(rows["trees"] == count) | ((rows["trees"] < count).cumsum() <= MOST_OUTCOMES_SHOWN)]
            for done, trees, first in shown.itertuples(index=False):
                where = f"In {trees:,} of the trees, from number {first:,}: " if trees < count else ""
                lines.append(f"- {where}{done}")
            if len(rows) > len(shown):
                lines.append(f"- ... and {len(rows) - len(shown):,} more outcomes of the step {step}.")
        opening = f"{which} has {tree.n_tips:,} tips and height {tree.height:.6g}, and {shape}."
        return paragraphs(opening, "\n".join(lines))

    def methods(self) -> str:
        plan = self.plan
        done = {
            "Small negative branch lengths were set to zero.": plan.zero_negative,
            "Tips were given the names of their species.": (
                plan.strip_suffixes or plan.suffix or plan.rename
            ),
            "The root was placed on the branch to the outgroup.": plan.outgroup,
            "The root was placed at the midpoint of the longest path between tips.": plan.midpoint,
            "Tips that were not wanted were pruned, summing the lengths through nodes left with one child.": (
                plan.keep or plan.drop or plan.extract
            ),
            "Of a species with several tips we kept one: in its largest clade, the first in the alphabet.": (
                plan.one_per_species
            ),
            "Branch lengths were set by the method of Grafen (1989), with ρ = 1.": plan.grafen,
            "To remove rounding, each node was dated at its mean distance from its tips.": plan.ultrametric,
        }
        return sentences(*(sentence for sentence, asked in done.items() if asked))

    def references(self) -> tuple[str, ...]:
        return (GRAFEN,) if self.plan.grafen else ()

    def to_frame(self) -> pd.DataFrame:
        return self.steps

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"steps": self.steps, "tips": self.tips}

    def facts(self) -> dict[str, Any]:
        tree = self.tree
        shape = {"n_tips": tree.n_tips, "height": tree.height, "ultrametric": tree.is_ultrametric}
        return {"n_trees": len(self.newick), **shape, **self.tables()}

    def plot(self) -> Figure:
        from cladence.figures.tree import plot_tree

        return plot_tree(self.tree)


def prepare(
    tree: Any,
    *,
    zero_negative: bool = False,
    strip_suffixes: bool = False,
    suffix: str | None = None,
    rename: Any = None,
    outgroup: Named | None = None,
    midpoint: bool = False,
    extract: str | Iterable[str] | None = None,
    keep: Named | None = None,
    drop: Named | None = None,
    one_per_species: bool = False,
    grafen: bool = False,
    ultrametric: bool = False,
    synonyms: Any = None,
    burnin: float = 0,
    thin: int = 1,
) -> Prepared:
    """Root, prune, rename or mend a tree, in the order of the options here, and report each step.

    Args:
        tree: A tree, a list of them, or the path of a file of one or many. Lengths may be missing.
        zero_negative: Make negative lengths zero, if none is more than 1% of the tree's height.
        strip_suffixes: Cut what follows each species' name, such as _ott123 or a voucher.
        suffix: Cut this ending instead. It is a regular expression.
        rename: Old and new names: a dict, a DataFrame of two columns, or the path of such a table.
        outgroup, keep, drop: Species, tips or labelled clades; "A+B" for the clade of two species; or a
            `pathlib.Path` to a list or table of species.
        midpoint: Root halfway between the two tips that lie furthest apart.
        extract: Keep one clade, given by its label or by species whose common ancestor it has.
        one_per_species: Keep one tip for each species. Without `suffix` or `rename`, it strips suffixes.
        grafen: Give the tree Grafen's lengths, in place of any that it has.
        ultrametric: Remove the rounding from a nearly ultrametric tree.
        synonyms: Pairs of names, through which to find the species to root on, keep or drop.
        burnin, thin: Which trees of a sample to take, as in `read_trees`.

    Returns: The `tree`, or all the `trees()`, and tables of the `steps` and of the `tips` that changed.

    Unsuitable: For turning substitutions into time. Comments and annotations are not carried over.

    Example:
        >>> cladence.prepare("tree.nwk", extract=["Homo sapiens", "Pongo pygmaeus"]).tree.n_tips
        4
    """
    for clash, fault in {
        "an outgroup or the midpoint": outgroup is not None and midpoint,
        "strip_suffixes (--strip-suffixes) or a suffix of your own": strip_suffixes and suffix is not None,
        "Grafen's lengths or a mending of the tree's own": grafen and (zero_negative or ultrametric),
    }.items():
        if fault:
            raise InputError(f"Choose {clash}, not both.")
    plan = Plan(
        zero_negative=zero_negative, suffix=suffix, midpoint=midpoint, one_per_species=one_per_species,
        strip_suffixes=strip_suffixes or (one_per_species and rename is None),
        rename=None if rename is None else name_pairs(rename), grafen=grafen, ultrametric=ultrametric,
        outgroup=_names("outgroup", outgroup), extract=list(map(str, _names("extract", extract))),
        keep=_names("keep", keep), drop=_names("drop", drop),
        synonyms=None if synonyms is None else as_synonyms(synonyms),
    )  # fmt: skip
    if synonyms is not None and not (plan.outgroup or plan.extract or plan.keep or plan.drop):
        raise InputError("Synonyms only find species to root on, keep or drop. To change names, use rename.")
    require_sampling(burnin, thin)
    from_file = isinstance(tree, str | os.PathLike)
    return _gathered(plan, (_from_file if from_file else _from_memory)(tree, plan, burnin, thin))


def _names(option: str, given: Named | None) -> list[str | Path]:
    if given is None:
        return []
    names = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not names and option != "drop":
        raise InputError(f"The option {option} names no species.")
    return [Path(name) if isinstance(name, os.PathLike) else str(name) for name in names]


# A tree's number, its edits, and whether its root is known to be one.
Edited = tuple[int, Edits, bool]


def _from_file(given: Any, plan: Plan, burnin: float, thin: int) -> Iterator[Edited]:
    path = os.fspath(given)
    skipped = burnt_in(burnin, count_trees(path) if 0 < burnin < 1 else 0)
    for number, (statement, start, rename) in sampled(unparsed_trees(path), path, skipped, thin):
        with naming_tree(path, number):
            tree = parse_statement(Tree.unchecked, statement, start, rename)
            edits = Edits(tree, plan)
        if skipped or thin > 1:
            edits.steps.insert(0, ("sample", _sampling(skipped, thin)))
        if clock_rate(statement, start) != 1:
            edits.steps.insert(0, ("clock", CLOCK_RATE_NOTE))
        if lost := unread(statement):
            edits.steps.append(("annotations", f"The annotations are not carried over: {listed(lost, 30)}."))
        yield number, edits, not sign_of_no_root(tree, statement, start)


def _from_memory(given: Any, plan: Plan, burnin: float, thin: int) -> Iterator[Edited]:
    trees = list(given) if isinstance(given, list | tuple | Iterator) else [given]
    skipped = burnt_in(burnin, len(trees))
    for number, each in sampled(trees, "the sample", skipped, thin):
        with naming_tree("The sample", number) if len(trees) > 1 else nullcontext():
            tree = as_tree(each, Tree.unchecked)
            edits = Edits(tree, plan)
        if skipped or thin > 1:
            edits.steps.insert(0, ("sample", _sampling(skipped, thin)))
        yield number, edits, tree.n_children[0] <= 2


def _sampling(skipped: int, thin: int) -> str:
    share = f"one in {thin:,}" if thin > 1 else "all"
    return f"Skipped {counted(skipped, 'tree')} at the start, and took {share} of the rest."


def _gathered(plan: Plan, edited: Iterator[Edited]) -> Prepared:
    """Only the text of the trees is held."""
    steps: dict[tuple[str, str], list[int]] = {}
    tips: Counter[tuple[str, str, str]] = Counter()
    texts: list[str] = []
    size = 0
    for number, edits, was_rooted in edited:
        if not texts:
            first = edits.tree
        rooted = was_rooted or bool(plan.outgroup or plan.midpoint or plan.extract)
        if not rooted:
            edits.steps.append(("root", "The tree may be unrooted, and was left so."))
        # Pruning can hide the sign of an unrooted tree, or leave a polytomy that looks like one.
        mark = "[&U] " if not rooted else "[&R] " if edits.tree.n_children[0] > 2 else ""
        texts.append(mark + edits.tree.to_newick())
        size += len(texts[-1])
        limits.require_within(size, limits.MAX_FILE_BYTES, "bytes of prepared trees (take fewer with --thin)")
        for step in dict.fromkeys(edits.steps):
            steps.setdefault(step, [0, number])[0] += 1
        tips.update(edits.tips)
    step_rows = [(*step, *counts) for step, counts in steps.items()]
    tip_rows = [(*tip, count) for tip, count in tips.items()]
    return Prepared(
        tree=first,
        newick=tuple(texts),
        steps=pd.DataFrame(step_rows, columns=["step", "done", "trees", "first_tree"]).set_index("step"),
        tips=pd.DataFrame(tip_rows, columns=["label", "name", "fate", "trees"]).set_index("label"),
        plan=plan,
    )
