"""What a Markov model of a discrete trait says, saves and draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats
from cladence.base.errors import listed
from cladence.data.painted import PaintedTree
from cladence.discrete.fit import Fit, fit_rates
from cladence.discrete.intervals import deviance_cutoff, rate_limits
from cladence.discrete.maps import Maps
from cladence.engine.markov import LEAST_RATE, rates_at
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import BranchEstimate, BranchScale, Choice, Estimate, Finding
from cladence.inference.information import aicc, akaike_table
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_table, paragraphs, sentences
from cladence.models.markov import DESCRIPTIONS, LEWIS, PATTERNS
from cladence.tree import Tree

# Models with more free rates than this are slow to fit, and enter the table only if they were asked for.
MOST_COMPARED = 20
# A lead in AICc that is worth acting on.
LEGEND = (
    "ER has one rate, SYM one for each pair of states, and ARD one for each direction. llf is the "
    "log-likelihood; aicc scores it against the number of parameters, and the lowest is best."
)
CLEAR_LEAD = 4
# Another maximum within this much log-likelihood is as good an account of the data.
CLOSE_PEAK = 2.0
ROOT_PRIORS = {
    "equal": "All states were equally likely at the root beforehand.",
    "stationary": "The root's prior was the equilibrium of the rates.",
    "fitzjohn": "The root's states were weighted by their likelihoods (FitzJohn et al. 2009).",
}
FITZJOHN = (
    "FitzJohn, R. G., Maddison, W. P. & Otto, S. P. (2009). Estimating trait-dependent speciation and "
    "extinction rates from incompletely resolved phylogenies. Systematic Biology 58: 595-611."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscreteModel(Result):
    """A Markov model of a discrete trait. Rates are per unit of branch length.

    Attributes:
        model: The model's name; "custom" for a pattern of your own, and "fixed" for known rates.
    """

    title = "History of a discrete trait"
    figure_name = "ancestors"
    fit: Fit
    model: str

    @property
    def tree(self) -> Tree:
        return self.fit.tree

    @property
    def trait(self) -> str:
        return self.fit.states.trait

    @property
    def states(self) -> list[str]:
        return list(self.fit.states.names)

    @property
    def llf(self) -> float:
        return self.fit.llf

    @property
    def n_parameters(self) -> int:
        return int(self.fit.index.max())

    @cached_property
    def nobs(self) -> int:
        """The number of species whose value rules some state out."""
        return int((~self.fit.states.is_missing).sum())

    @property
    def Q(self) -> pd.DataFrame:
        """The rate of change from the state of each row to that of each column. Rows add up to zero."""
        rates = self._rates
        return self.labelled(rates - np.diag(rates.sum(axis=1)))

    @property
    def _rates(self) -> Floats:
        return self.fit.rates * self._happens / self.fit.unit

    @property
    def _happens(self) -> Bools:
        """The search's least rate stands for zero."""
        return self.fit.rates > 2 * LEAST_RATE

    @property
    def ancestors(self) -> pd.DataFrame:
        """Each internal node's marginal probability of each state, given all the tips."""
        return self._probabilities(np.flatnonzero(~self.tree.is_tip))

    @property
    def tips(self) -> pd.DataFrame:
        """The same for the species, which matters for those whose state is uncertain or missing."""
        return self._probabilities(self.tree.tips).rename_axis("species")

    def _probabilities(self, nodes: Any) -> pd.DataFrame:
        rows = self.fit.marginals[nodes]
        return pd.DataFrame(rows, self.tree.node_index[nodes], self._state_index, copy=False)

    @cached_property
    def _state_index(self) -> pd.Index:
        return pd.Index(self.states, dtype=object)

    @property
    def expected_changes(self) -> pd.DataFrame:
        """The expected number of changes from the state of each row to that of each column."""
        return self.labelled(self.fit.changes * self._happens)

    @property
    def expected_time(self) -> pd.Series:
        """The expected length of branch in each state."""
        return pd.Series(self.fit.times, self._state_index.rename("state"), name="time")

    def labelled(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._state_index.rename("from"), self._state_index.rename("to"))

    @cached_property
    def branches(self) -> pd.DataFrame:
        """For the branch above each node, the expected number of changes and time in each state."""
        changes, times = self.fit.by_branch()
        columns = ["changes", *(f"time in {state}" for state in self.states)]
        return pd.DataFrame(np.column_stack((changes, times)), self.tree.node_index, columns).iloc[1:]

    def stochastic_maps(self, n: int = 100, seed: int | None = 0) -> Sequence[PaintedTree]:
        """Histories drawn given the tips and the rates `Q`. Each is made when it is used."""
        return Maps(self.fit.chain(), self.fit.rates, self.states, n, seed)

    @cached_property
    def _limits(self) -> Floats:
        """A row for each free rate, after one for the changes that have none."""
        fit = self.fit
        cutoff = deviance_cutoff(self.n_parameters, fit.states.fewest_changes(fit.tree), self.level)
        free = rate_limits(fit.chain(), fit.index, fit.peaks, cutoff) if fit.peaks else np.empty((0, 2))
        return np.vstack(([np.nan, np.nan], free / fit.unit))

    def to_frame(self) -> pd.DataFrame:
        """A row for each possible change: its rate, that rate's interval, and how often it happened."""
        rows, columns = np.nonzero(self.fit.rates)
        lower, upper = self._limits[self.fit.index[rows, columns]].T
        table = {"rate": self._rates[rows, columns], "lower": lower, "upper": upper}
        names = [self._state_index[rows], self._state_index[columns]]
        table["changes"] = self.expected_changes.to_numpy()[rows, columns]
        return pd.DataFrame(table, pd.MultiIndex.from_arrays(names, names=["from", "to"]))

    @cached_property
    def models(self) -> pd.DataFrame:
        """This model and the usual ones, with the same root, ranked by AICc."""
        fit, size = self.fit, len(self.states)
        fits = {self.model: fit}
        for name, pattern in PATTERNS.items():
            index = pattern(size)
            is_new = not any(np.array_equal(index, other.index) for other in fits.values())
            is_usable = name != "ordered" or fit.states.is_ordered
            if is_new and is_usable and index.max() <= min(MOST_COMPARED, self.nobs - 2):
                fits[name] = fit_rates(fit.tree, fit.states, index, fit.root)
        table = pd.DataFrame(
            [
                (each.index.max(), each.llf, aicc(each.llf, each.index.max(), self.nobs))
                for each in fits.values()
            ],
            pd.Index(fits, name="model"),
            ["n_parameters", "llf", "aicc"],
        )
        return akaike_table(table)

    def subject(self) -> str:
        return f"{self.trait}; model: {self.model}"

    def findings(self) -> list[Finding]:
        fit = self.fit
        exact = "Ancestors' marginal probabilities and the expected changes are exact, given those rates."
        roots = sorted(
            zip(self.states, fit.marginals[0].tolist(), strict=True), key=lambda each: -round(each[1], 9)
        )
        return [
            *self.rate_findings(),
            Estimate("changes", "The expected number of changes", fit.changes.sum(), headline=True),
            *(
                Estimate(
                    f"root {state}",
                    f"The probability that the root was {state}",
                    chance,
                    method=exact,
                    headline=True,
                )
                for state, chance in roots
            ),
            Estimate("llf", "The log-likelihood", self.llf),
            Choice(
                "best_model",
                "The model with the lowest AICc",
                self.models.index[0],
                method="Models were compared by AICc, counting species as observations.",
            ),
        ]

    def rate_findings(self) -> list[Estimate]:
        cutoff = ", cut off by Student's t on the number of changes" * (self.n_parameters > 1)
        method = f"Rates were estimated by maximum likelihood, with profile-likelihood intervals{cutoff}."
        found = []
        for free in range(1, self.n_parameters + 1):
            shared = np.argwhere(self.fit.index == free)
            changes = listed([f"{self.states[i]} to {self.states[j]}" for i, j in shared], 4)
            name, label = (
                ("rate", "The rate of each change")
                if self.n_parameters == 1
                else (f"rate {changes}", f"The rate of {changes}")
            )
            value, (lower, upper) = self._rates[tuple(shared[0])], self._limits[free].tolist()
            found.append(
                Estimate(name, label, value, (lower, upper), method=method, headline=len(shared) > 1)
            )
        return found

    def caveats(self) -> list[str]:
        unbounded = [each for each in self.rate_findings() if each.interval and each.interval[1] == np.inf]
        names = listed([each.label.replace("The", "the", 1) for each in unbounded], 3)
        return [
            f"The data set no upper limit on {names}, so the true number of changes may be far higher, and "
            "the ancestors less certain than they look."
        ] * bool(unbounded) + self._other_peak

    @cached_property
    def _other_peak(self) -> list[str]:
        """A sentence on the best other maximum that the data allow, if it gives other ancestors."""
        fit, chain, inner = self.fit, self.fit.chain(), ~self.tree.is_tip
        for peak in fit.peaks[1:]:
            if fit.llf - peak.llf > CLOSE_PEAK:
                break
            chain.passes(rates_at(fit.index, peak.position))
            if count := int((np.abs(chain.marginals - fit.marginals)[inner].max(axis=1) > 0.5).sum()):
                root = int(chain.marginals[0].argmax())
                return [
                    f"Other rates fit nearly as well (by {fit.llf - peak.llf:.2g} in log-likelihood), and "
                    f"overturn {count:,} of the ancestors; the root is then {self.states[root]} with "
                    f"{chain.marginals[0, root]:.2f}. Do not rely on this model's ancestors."
                ]
        return []

    def answers(self) -> list[Answer]:
        fit, fewest = self.fit, self.fit.states.fewest_changes(self.tree)
        likeliest = np.argsort(-fit.marginals[0].round(9), kind="stable")[:3]
        root = listed([f"{fit.marginals[0, state]:.2f} for {self.states[state]}" for state in likeliest])
        changed = (
            f"{self.trait} changed about {format_number(fit.changes.sum())} times among {self.nobs:,} "
            f"species (the fewest possible is {fewest:,}), under a model with {DESCRIPTIONS[self.model]} "
            f"({self.model})."
        )
        often = Answer(f"How often did {self.trait} change?", changed, "See the table of rates.")
        limits = sentences("This holds only if the model does.", self._describe_rival(), *self.caveats())
        return [
            often,
            Answer("What was it at first?", f"At the root, the probability is {root}.", "", limits),
        ]

    def summary(self) -> str:
        rates = self.to_frame() if self.n_parameters else self.to_frame().drop(columns=["lower", "upper"])
        intervals = f", with {100 * self.level:g}% intervals" if self.n_parameters else ""
        return paragraphs(
            self.lead(),
            f"Rates per unit of branch length{intervals}, and expected changes\n{format_table(rates)}",
            f"Models, best first\n{format_table(self.models)}",
            LEGEND,
        )

    def _describe_rival(self) -> str:
        lead = self.models.loc[self.model, "delta"]
        if not lead >= CLEAR_LEAD:
            return ""
        return (
            f"The {self.models.index[0]} model fits better, by {format_number(lead)} in AICc, so see whether "
            "it gives the same ancestors."
        )

    def methods(self) -> str:
        root = self.fit.root
        prior = ROOT_PRIORS[root] if isinstance(root, str) else "The root's prior probabilities were given."
        return sentences(
            f"We modelled {self.trait} as a continuous-time Markov chain (Lewis 2001) on the states "
            f"{listed(self.states, 12)}, with {DESCRIPTIONS[self.model]}.",
            prior,
            ""
            if self.fit.states.is_certain.all()
            else "Uncertain species could be in any state not ruled out.",
            super().methods(),
        )

    def references(self) -> tuple[str, ...]:
        return (
            (FITZJOHN, LEWIS) if isinstance(self.fit.root, str) and self.fit.root == "fitzjohn" else (LEWIS,)
        )

    def facts(self) -> dict[str, Any]:
        facts = self._attributes("trait model states llf n_parameters expected_time models")
        root = dict(zip(self.states, self.fit.marginals[0], strict=True))
        return facts | {
            "Q": self.Q.to_numpy(),
            "rates": self.to_frame(),
            "root": root,
            "root_prior": self.fit.root,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"rates": self.to_frame(), "models": self.models, "ancestors": self.ancestors}
        unsure = ~self.fit.states.is_certain
        return (
            tables
            | {"branches": self.branches}
            | ({"uncertain_species": self.tips[unsure]} if unsure.any() else {})
        )

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        table = self._probabilities(slice(None)).add_prefix("p_")
        table.insert(0, "state", self._state_index[table.to_numpy().round(9).argmax(axis=1)])
        return self.tree, table.assign(changes=self.branches["changes"])

    def branch_scales(self) -> dict[str, BranchScale]:
        return {
            "state": BranchScale(f"The likeliest {self.trait}"),
            **{f"p_{state}": BranchScale(f"Probability of {state}", "sequential") for state in self.states},
            "changes": BranchScale(f"Expected changes of {self.trait} on the branch", "sequential"),
        }

    def branch_estimates(self) -> list[BranchEstimate]:
        return [
            BranchEstimate(f"p_{state}", chances, headline=True) for state, chances in self.ancestors.items()
        ]

    def plot(self) -> Figure:
        """The tree, with each ancestor's probabilities as a pie."""
        from cladence.figures.states import plot_ancestors

        return plot_ancestors(self.tree, self.fit.marginals, self.states, self.trait)
