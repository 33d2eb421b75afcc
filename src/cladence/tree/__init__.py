"""The immutable, array-backed tree that every analysis takes."""

from cladence.tree.nodes import NodeSpec
from cladence.tree.tree import Tree

__all__ = ["NodeSpec", "Tree"]
