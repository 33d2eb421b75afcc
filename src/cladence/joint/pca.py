"""Principal components of many traits, with or without regard to the tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.data.imputed import marked
from cladence.figures import Figure
from cladence.inference.findings import Estimate, Finding
from cladence.inference.result import Result
from cladence.inference.wording import format_percent, format_table, paragraphs, sentences
from cladence.tree import Tree

REVELL = (
    "Revell, L. J. (2009). Size-correction and principal components for interspecific comparative studies. "
    "Evolution 63: 3258-3268."
)
SHOWN_COMPONENTS, SHOWN_TRAITS = 5, 12


class Space(NamedTuple):
    """Traits about their centre, with their covariance.

    Attributes:
        values: By node: the species' values, imputed if need be, and the ancestors' estimates.
    """

    covariance: Floats
    values: Floats
    names: list[str]

    def without(self, size: int) -> Space:
        """The residuals of the other traits on one of them."""
        slopes, kept = self.covariance[size] / self.covariance[size, size], np.arange(len(self.names)) != size
        covariance = self.covariance - np.outer(slopes, self.covariance[size])
        values = self.values - np.outer(self.values[:, size], slopes)
        return Space(covariance[kept][:, kept], values[:, kept], np.array(self.names)[kept].tolist())

    def scaled(self) -> Space:
        deviations = np.sqrt(self.covariance.diagonal())
        return Space(self.covariance / np.outer(deviations, deviations), self.values / deviations, self.names)


def components(tree: Tree, space: Space, n_imputed: Floats, **fields: Any) -> Components:
    if len(space.names) < 2:
        raise InputError("Once size is removed there is only one trait, and so nothing to rotate.")
    variances, axes = (each[..., ::-1] for each in np.linalg.eigh(space.covariance))
    count = int(np.count_nonzero(variances > 1e-12 * variances[0]))
    variances, axes = variances[:count], axes[:, :count]
    # The sign is arbitrary, so each component's largest entry is made positive.
    axes = axes * np.sign(axes[np.abs(axes).round(12).argmax(axis=0), np.arange(count)])
    names, traits = (
        pd.Index([f"PC{number + 1}" for number in range(count)]),
        pd.Index(space.names, name="trait"),
    )
    loadings = axes * np.sqrt(variances) / np.sqrt(space.covariance.diagonal())[:, None]
    return Components(
        tree=tree,
        variances=pd.Series(variances, names.rename("component"), name="variance"),
        vectors=pd.DataFrame(axes, traits, names),
        loadings=pd.DataFrame(loadings, traits, names),
        node_scores=pd.DataFrame(space.values @ axes, tree.node_index, names),
        n_imputed=pd.Series(n_imputed, tree.tip_index, name="n_imputed"),
        **fields,
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Components(Result):
    """Principal components, the largest first.

    Attributes:
        variances: Each one's eigenvalue. If phylogenetic, it is a rate per unit of branch length.
        vectors: The weight of each trait in each component.
        loadings: The correlation of each trait with each component.
        node_scores: The scores of the species and of their estimated ancestors.
        n_imputed: How many of the cells behind each species' scores were imputed.
    """

    title: ClassVar[str] = "Principal components"
    tree: Tree
    variances: pd.Series
    vectors: pd.DataFrame
    loadings: pd.DataFrame
    node_scores: pd.DataFrame
    n_imputed: pd.Series
    phylogenetic: bool
    scale: bool
    size: str | None

    @property
    def shares(self) -> pd.Series:
        """Each component's share of the total variance."""
        return (self.variances / self.variances.sum()).rename("share")

    @property
    def scores(self) -> pd.DataFrame:
        """The species' scores. Other analyses leave out those that rest on imputed cells."""
        scores = self.node_scores.iloc[self.tree.tips].set_axis(self.tree.tip_index)
        if not self.n_imputed.any():
            return scores
        return marked(scores, pd.DataFrame(dict.fromkeys(scores.columns, self.n_imputed > 0)))

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([self.variances, self.shares, self.shares.cumsum().rename("cumulative")], axis=1)

    def _kind(self) -> str:
        matrix = "correlations" if self.scale else "covariances"
        of = (
            f"evolutionary {matrix}"
            if self.phylogenetic
            else f"{matrix} among species, without regard to the tree"
        )
        return f"the {of}" + (f", after removing the regression on {self.size}" if self.size else "")

    def findings(self) -> list[Finding]:
        how = (
            f"We took principal components of {self._kind()}{' (Revell 2009)' if self.phylogenetic else ''}."
        )
        return [
            Estimate(
                f"{name} share",
                f"The share of the variance in {name}",
                share,
                method=how,
                headline=name == "PC1",
            )
            for name, share in self.shares.head(SHOWN_COMPONENTS).items()
        ]

    def references(self) -> tuple[str, ...]:
        return (REVELL,) if self.phylogenetic else ()

    def summary(self) -> str:
        shares = self.shares.round(3)
        count = int(np.searchsorted(self.shares.cumsum(), 0.95 - 1e-12)) + 1
        imputed = int(np.count_nonzero(self.n_imputed))
        opening = sentences(
            f"Principal components of {self._kind()}.",
            f"PC1 holds {format_percent(shares.iloc[0])} of the variance, and it takes {count} to hold 95%.",
            f"The scores of {imputed:,} species rest in part on imputed cells." if imputed else "",
        )
        loadings = self.loadings.iloc[:, :SHOWN_COMPONENTS]
        strongest = loadings.iloc[np.sort(np.argsort(-loadings.iloc[:, :2].abs().max(axis=1))[:SHOWN_TRAITS])]
        heading = "Loadings" if len(strongest) == len(loadings) else "The strongest loadings"
        table = format_table(self.to_frame(), SHOWN_COMPONENTS)
        return paragraphs(opening, table, f"{heading}\n{format_table(strongest)}")

    def facts(self) -> dict[str, Any]:
        shown = {"components": self.to_frame(), "loadings": self.loadings.iloc[:, :SHOWN_COMPONENTS]}
        return self._attributes("phylogenetic scale size") | shown

    def tables(self) -> dict[str, pd.DataFrame]:
        scores = pd.concat([self.n_imputed, self.scores], axis=1)
        return {
            "components": self.to_frame(),
            "loadings": self.loadings,
            "vectors": self.vectors,
            "scores": scores,
        }

    def plot(self) -> Figure:
        """The tree, drawn in the plane of the first two components."""
        from cladence.figures.morphospace import plot_morphospace

        labels = [f"{name} ({100 * share:.1f}%)" for name, share in self.shares.head(2).items()]
        return plot_morphospace(
            self.tree, self.node_scores.to_numpy()[:, :2], labels, self.n_imputed.to_numpy() > 0
        )

    def figures(self) -> dict[str, Figure]:
        from cladence.figures.morphospace import plot_scree

        return {"morphospace": self.plot(), "scree": plot_scree(self.shares)}
