"""The result of `ridge`: its findings, words and figure."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.errors import listed, require_choice
from cladence.figures import Figure
from cladence.inference.clades import describe_nodes
from cladence.inference.findings import BranchScale, Coefficient, Estimate, Finding
from cladence.inference.wording import format_number, format_table, paragraphs, sentences
from cladence.ridge_rates.tables import RidgeTables

SHOWN_BRANCHES, SHOWN_TRAITS = 5, 10

REFERENCES = (
    "Kratsch C, McHardy AC (2014). RidgeRace: ridge regression for continuous ancestral character "
    "estimation on phylogenetic trees. Bioinformatics 30: i527–i533.",
    "Castiglione S, Tesone G, Piccolo M, Melchionna M, Mondanaro A, Serio C, Di Febbraro M, Raia P (2018). "
    "A new method for testing evolutionary rate variation and shifts in phenotypic evolution. "
    "Methods in Ecology and Evolution 9: 974–983.",
)
RRPHYLO_CAVEAT = (
    "This is RRphylo's procedure, whose penalty depends on the units of the trait and of length, and whose "
    "root value depends on the order of the tips."
)
SPEED_CAVEAT = (
    "A ridge rate is a shrunken estimate of net change per unit length. Its size is a poor guide to how fast "
    "a lineage evolved: for that, use `cladence shifts` or `evolving_rates`."
)
AT_BOUND = {
    ("default", "lower"): "is the least searched, so the fit passes almost exactly through the tips",
    ("default", "upper"): "is the greatest searched: relatives do not help to predict a species, and the "
    "rates are all but zero",
    ("rrphylo", "lower"): "is on RRphylo's lower bound",
    ("rrphylo", "upper"): "is on RRphylo's upper bound",
}


class RidgeResult(RidgeTables):
    """Ridge rates and ancestors; `RidgeTables` describes the attributes."""

    title = "Ridge rates"
    figure_name = "ridge_rates"
    works_cited = REFERENCES

    def subject(self) -> str:
        return listed([fit.trait.name for fit in self._fits], 4)

    def caveats(self) -> list[str]:
        return [RRPHYLO_CAVEAT] if self._resolved else []

    def findings(self) -> list[Finding]:
        method = (
            f"We estimated the rate of change of {self.subject()} on each branch of a tree of "
            f"{self.tree.n_tips:,} species by phylogenetic ridge regression (Kratsch and McHardy 2014; "
            f"Castiglione et al. 2018), with {self._penalty_source()}."
        )
        root = "The value at the species' common ancestor" if self.root_moved else "The root value"
        return [
            *self._estimates("penalty", "The penalty", method),
            *self._estimates("root", root, self._root_method()),
            *self._effects(),
            *self._estimates("covariate_slope", "The slope of ln|rate| on the covariate", self._correction()),
        ]

    def _estimates(self, name: str, label: str, method: str) -> list[Estimate]:
        """An attribute that is a number, a Series by trait, or None."""
        value = getattr(self, name)
        if not isinstance(value, pd.Series):
            return [] if value is None else [Estimate(name, label, value, method=method, headline=True)]
        return [Estimate(f"{name}:{key}", f"{label} for {key}", x, method=method) for key, x in value.items()]

    def _effects(self) -> list[Coefficient]:
        if not self._predictors:
            return []
        how = "penalised like the rates" if self._resolved else "not penalised"
        method = (
            f"We included {listed([each.name for each in self._predictors])} as predictors, reconstructed "
            f"at the nodes by their own ridge fits; their coefficients were {how}."
        )
        df = self.tree.n_tips - len(self._terms) - 1
        return [
            Coefficient(f"{trait} ~ {term}", f"The effect of {term} on {trait}", value, se, df, method=method)
            for (trait, term), value, se in self._coefficient_table().itertuples()
        ]

    def summary(self) -> str:
        opening = (
            f"Ridge rates of {self.subject()} on {self.tree.n_nodes - 1:,} branches "
            f"({self.tree.n_tips:,} species), with {self._penalty_source()}."
        )
        moved = "They all lie on one side of the tree's root, so the fit starts at their common ancestor."
        first = [opening, moved if self.root_moved else "", self._root(), *self._bounds(), *self.caveats()]
        tables = self._trait_table(), self._effects_table()
        adjustments = sentences(*self._known(), self._correction())
        return paragraphs(sentences(*first), *tables, adjustments, self._largest(), SPEED_CAVEAT)

    def methods(self) -> str:
        return sentences(super().methods(), *self._known())

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"method": "ridge", "traits": self._labels}
        facts |= self._attributes("convention penalty root root_moved")
        facts["penalty_at_bound"] = self._per_trait([fit.bound_reached for fit in self._fits], "bound")
        if self._predictors:
            facts |= self._attributes("coefficients coefficients_se")
        if self.covariate is not None:
            facts |= self._attributes("covariate covariate_slope")
        return facts | ({"caveat": RRPHYLO_CAVEAT} if self._resolved else {})

    def plot(self, trait: str | None = None) -> Figure:
        """The tree coloured by rate; for several traits by their norm, unless one is named."""
        from cladence.figures.tree import plot_tree

        if trait is None and len(self._labels) > 1:
            return plot_tree(self.tree, self.rate_norm, label="Norm of the ridge rates")
        trait = self._labels[0] if trait is None else trait
        require_choice("trait", trait, self._labels)
        rates = self.rates if self._single else self.rates[trait]
        return plot_tree(
            self.tree, rates, label=f"{self._rate_name().capitalize()} of {trait}", scale="diverging"
        )

    def branch_scales(self) -> dict[str, BranchScale]:
        scales = {"rate_norm": BranchScale("Norm of the ridge rates, per unit of branch length")}
        for label in self._labels:
            suffix = f":{label}" if len(self._labels) > 1 else ""
            title = f"{self._rate_name().capitalize()} of {label}, per unit of branch length"
            scales |= {f"rate{suffix}": BranchScale(title, "diverging"), f"value{suffix}": BranchScale(label)}
        return scales

    def _rate_name(self) -> str:
        if self.covariate is None:
            return "ridge rate"
        return "residual log rate" if self._resolved else "corrected ridge rate"

    def _penalty_source(self) -> str:
        searched = [fit.bounds is not None for fit in self._fits]
        search = "RRphylo's search" if self._resolved else "leave-one-out cross-validation"
        how = f"chosen by {search}{'' if all(searched) else ' unless given'}" if any(searched) else "as given"
        if len(self._fits) > 1:
            return f"a penalty for each trait, {how}"
        return f"a penalty of {format_number(self._fits[0].penalty)}, {how}"

    def _root_method(self) -> str:
        if self._resolved:
            return "The root value, root branch and polytomies were treated as in RRphylo."
        if any(fit.trait.root is not None or 0 in fit.trait.known for fit in self._fits):
            return "The value at the root was supplied."
        return "The value at the root was estimated without a penalty."

    def _root(self) -> str:
        if len(self._labels) > 1:
            return ""
        fit, label = self._fits[0], self._labels[0]
        error = fit.errors.values[0, 0]
        spread = f" (standard error {error:.2g})" if error > 0 and fit.trait.root is None else ""
        what = f"value of {label} there" if self.root_moved else f"root value of {label}"
        return f"The {what} is {format_number(fit.root[0])}{spread}."

    def _bounds(self) -> Iterator[str]:
        for end in "lower", "upper":
            if names := [fit.trait.name for fit in self._fits if fit.bound_reached == end]:
                whose = f" of {listed(names, 4)}" if len(self._fits) > 1 else ""
                yield f"The penalty{whose} {AT_BOUND[self.convention, end]}."

    def _trait_table(self) -> str:
        if len(self._labels) == 1:
            return ""
        penalties = [fit.penalty for fit in self._fits for _ in fit.trait.labels]
        return format_table(pd.DataFrame({"penalty": penalties, "root": self.root}), SHOWN_TRAITS)

    def _effects_table(self) -> str:
        if not self._predictors:
            return ""
        table = self._coefficient_table().dropna(axis=1, how="all")
        shown = format_table(table.droplevel("trait") if len(self._labels) == 1 else table, SHOWN_TRAITS)
        bases = [f"{x.name}={x.levels[0]}" for x in self._predictors if x.levels and not x.ordered]
        effects = f"Their effects, with categories compared to {listed(bases)}" if bases else "Their effects"
        return f"The rates are of the change that the predictors leave unexplained. {effects}:\n{shown}"

    def _known(self) -> Iterator[str]:
        known = [(node, error) for fit in self._fits for node, (_, error) in fit.trait.known.items()]
        for uncertain, how in (False, "held fixed"), (True, "weighted by their standard errors"):
            if nodes := sorted({node for node, error in known if bool(error) == uncertain}):
                how = "added as tips, which does not hold them fixed" if self._resolved else how
                yield f"Known values at {self._places(nodes)} were {how}."

    def _places(self, nodes: list[int]) -> str:
        return listed([f"the ancestor of {name}" for name in describe_nodes(self.tree, nodes)], 4)

    def _correction(self) -> str:
        if (first := self._fits[0].covariate_slope) is None:
            return ""
        slope = f" (slope {format_number(first)})" if len(self._fits) == 1 else ""
        if self._resolved:
            return (
                f"Rates were replaced by the residuals of ln|rate| on |{self.covariate}|{slope}, so their "
                "sign is not the direction of change."
            )
        return f"Rates were rescaled to the mean {self.covariate}, by regressing ln|rate| on it{slope}."

    def _largest(self) -> str:
        several, fit = len(self._labels) > 1, self._fits[0]
        rows = self._rows(np.arange(self.tree.n_nodes))
        residuals = self._resolved and self.covariate is not None and not several
        sizes = (fit.rates[:, 0] if residuals else self._norm)[rows]
        nodes = 1 + np.argsort(-sizes[1:], kind="stable")[:SHOWN_BRANCHES]
        if several:
            heading, columns = "norms of the rates across columns", {"norm": sizes[nodes]}
        else:
            heading = f"{self._rate_name()}s"
            columns = {"rate": fit.rates[rows[nodes], 0], "se": fit.errors.rates[rows[nodes], 0]}
        table = pd.DataFrame(columns, index=describe_nodes(self.tree, nodes)).dropna(axis=1, how="all")
        return f"The largest {heading}, by the species that the branch leads to:\n{format_table(table)}"
