"""The Tree class."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from cladence.base.arrays import Bools
from cladence.base.errors import InputError, listed, note
from cladence.text.newick import QUOTED_IN_NEWICK, format_newick, parse_newick, quoted
from cladence.tree import lengths, rooting, species
from cladence.tree.nodes import Nodes, NodeSpec


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Tree(Nodes):
    """A rooted tree with branch lengths, held in read-only arrays with one entry per node.

    Nodes are numbered in preorder: the root is 0, a parent comes before its children, and the
    clade of node i is the range ``i:clade_ends[i]``. Polytomies, fossil tips, single-child nodes
    and branches of length zero are all allowed.

    Attributes:
        parent: Each node's parent; -1 for the root.
        lengths: The length of the branch that ends at each node; 0 for the root.
        labels: Tip names and node labels as written; "" where a node has none.
        root_edge: The length written above the root. No default analysis uses it.

    Example:
        >>> cladence.Tree.from_newick("((A:1,B:1):1,C:2);").prune(["A", "C"]).to_newick()
        '(A:2.0,C:2.0);'
    """

    @classmethod
    def from_newick(cls, text: str, *, grafen: bool = False, zero_negative: bool = False) -> Tree:
        """Read one tree from Newick text. A `Tree` has no missing or negative lengths, so mend those here.

        Args:
            text: The tree.
            grafen: Give it Grafen's lengths, whether it has any or not.
            zero_negative: Make small negative lengths zero.
        """
        if not (grafen or zero_negative):
            return parse_newick(cls, text)
        tree = parse_newick(cls.unchecked, text)
        return tree.with_grafen_lengths() if grafen else lengths.without_negatives(tree)

    def to_newick(self) -> str:
        """The tree as Newick text that reads back to the same names and lengths."""
        names = quoted(self.labels.tolist(), QUOTED_IN_NEWICK)
        return format_newick(self.levels, self.clade_ends, names, self.lengths, self.root_edge or None)

    def __repr__(self) -> str:
        return f"<Tree: {self.n_tips:,} tips, height {self.height:.6g}>"

    def names_in(self, text: str) -> list[str]:
        """A node as users type it: its key, or species separated by commas or plus signs."""
        if text in self.node_index:
            return [text]
        return [name.strip() for name in text.split("," if "," in text else "+")]

    def mrca(self, *names: str) -> str:
        """The key of the most recent common ancestor of the named tips or nodes."""
        return str(self.keys[self.node(names)])

    def prune(self, keep: Iterable[str]) -> Tree:
        """The tree of the named tips alone; see `keep_tips`."""
        return self.keep_tips(self._marked(keep))

    def drop(self, names: Iterable[str]) -> Tree:
        """The tree without the named tips."""
        return self.keep_tips(~self._marked(names))

    def extract(self, clade: NodeSpec) -> Tree:
        """A clade as a tree of its own, given by its key or by tips whose common ancestor it is."""
        nodes, top = np.arange(self.n_nodes), self.node(clade)
        return self.restricted((nodes >= top) & (nodes < self.clade_ends[top]))

    def _marked(self, names: Iterable[str]) -> Bools:
        wanted = {names} if isinstance(names, str) else set(names)
        marked = np.fromiter(map(wanted.__contains__, self.tip_names), dtype=bool, count=self.n_tips)
        if np.count_nonzero(marked) < len(wanted):
            unknown = sorted(wanted.difference(self.tip_names), key=str)
            raise InputError(f"The tree has no tip called {listed(unknown)}.")
        return marked

    def keep_tips(self, kept: Bools, *, keep_root: bool = False) -> Tree:
        """The tree of the tips marked in `kept`, which follows the order of `tip_names`.

        Branches through a node left with one child are summed, the lower node keeps its label,
        and what lies above the new root is discarded. With `keep_root`, the root stays, under its key.
        """
        if not kept.any():
            raise InputError("A tree needs at least one tip.")
        if kept.all():
            return self
        nodes = self.joining(kept)
        if nodes[0] or not keep_root:
            return self.restricted(nodes)
        nodes[0] = True
        tree = self.restricted(nodes)
        return self.unchecked(tree.parent, tree.lengths.copy(), np.r_[self.keys[:1], tree.labels[1:]])

    def joining(self, tips: Bools) -> Bools:
        """The nodes that pruning to the marked tips keeps: those tips, and the splits between them."""
        alive = self.clade_totals(tips) > 0
        living_children = np.bincount(self.parent[1:][alive[1:]], minlength=self.n_nodes)
        return np.asarray(alive & (living_children != 1))

    def shares_root_with(self, pruned: Tree) -> bool:
        """Whether a tree that was pruned from this one still starts where this one does."""
        tip = self.tips[self.tip_names.index(pruned.tip_names[0])]
        return bool(self.depths[tip] - pruned.depths[pruned.tips[0]] <= 1e-9 * self.height)

    def simplified(self) -> Tree:
        """The same tree without single-child nodes or internal branches of length zero."""
        tree = self.without_single_children()
        kept = tree.is_tip | (tree.lengths > 0)
        kept[0] = True
        return tree.restricted(kept)

    def root_on(self, outgroup: Iterable[str]) -> Tree:
        """The tree rooted between the named tips and all others. Support values stay with their splits."""
        return rooting.root_on_outgroup(self, self.labels[self.tips[self._marked(outgroup)]].tolist())

    def root_at_midpoint(self) -> Tree:
        """The tree rooted halfway between the two tips that lie furthest apart."""
        return rooting.root_at_midpoint(self)

    def rename(self, names: Mapping[str, str]) -> Tree:
        """The tree with new names for some tips, by their old ones."""
        return species.with_tip_names(self, self._new_names(names))

    def strip_suffixes(self, suffix: str | None = None) -> Tree:
        """The tree without what follows each species' name, or the ending that the pattern `suffix` fits."""
        return species.with_tip_names(self, species.without_suffixes(self.tip_names, suffix))

    def one_per_species(self, names: Mapping[str, str] | None = None) -> Tree:
        """One tip for each species, under the species' name, with a note of which were kept.

        `names` gives the species of tips; by default it is a tip's name without its suffix.
        """
        of_tips = species.without_suffixes(self.tip_names) if names is None else self._new_names(names)
        chosen = species.choose_tips(self, of_tips)
        note(*chosen.sentences)
        return species.with_tip_names(self.keep_tips(chosen.kept), np.array(of_tips, object)[chosen.kept])

    def _new_names(self, names: Mapping[str, str]) -> list[str]:
        new = dict(names.items())
        self._marked(new)
        if nameless := [tip for tip, name in new.items() if not isinstance(name, str) or not name]:
            raise InputError(f"There is no text for the new name of {listed(nameless)}.")
        return [new.get(tip, tip) for tip in self.tip_names]

    def with_grafen_lengths(self) -> Tree:
        """The same topology, of height 1, with each node's age in proportion to its tips less one."""
        return self.with_lengths(lengths.grafen(self))

    def made_ultrametric(self) -> Tree:
        """The tree with all its tips equally deep, if only the rounding of its lengths kept them apart."""
        return lengths.without_rounding(self)
