"""Whether two traits evolve together, whichever is named first."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from cladence.base.errors import InputError, require_choice, require_level
from cladence.data.matching import Matching, align, continuous_values, match_species
from cladence.data.states import is_discrete, read_states, without_uncertain
from cladence.discrete.association import QUESTION, DiscretePair
from cladence.figures import Figure
from cladence.formulas import INTERCEPT
from cladence.inference import findings
from cladence.inference.answers import Answer, unseen
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_p, format_table, paragraphs, sentences
from cladence.models import PAGEL
from cladence.regression import panels, support, wording
from cladence.regression.by_state import MEANING, StateCorrelation
from cladence.regression.direction import CRITERIA, Choice, Direction, decide
from cladence.regression.kinds import NOT_BINARY, PAIR_INFERENCES, Trait, with_states
from cladence.regression.result import PglsResult
from cladence.tree import Tree

REFERENCES = (
    "Chen, Z.-L., Guo, H.-J. & Niu, D.-K. (2023). Dependent variable selection in phylogenetic "
    "generalized least squares regression analysis under Pagel's lambda model. bioRxiv, "
    "doi:10.1101/2023.05.21.541623.",
    wording.GRAFEN,
    PAGEL,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correlation(Result):
    """Two PGLS regressions of the same pair of traits, and the one to report.

    Attributes:
        criterion: The rule that chose the response.
    """

    title = "Correlation of two traits"
    figure_name, works_cited = "directions", REFERENCES
    unreported = ("t_pvalue",)
    choice: Choice
    criterion: str

    @property
    def response(self) -> str:
        return self.choice.chosen.response

    @property
    def predictor(self) -> str:
        return self.choice.other.response

    @property
    def pvalue(self) -> float:
        """The test of the chosen slope."""
        return self.choice.chosen.pvalue

    @property
    def t_pvalue(self) -> float:
        """The classical t test of that direction's slope, as published. It assumes the model."""
        return self.choice.chosen.t_pvalue

    @property
    def lr_pvalue(self) -> float:
        """Its likelihood-ratio test, which assumes the model but allows for the uncertain λ."""
        return self.choice.chosen.lr_pvalue

    @property
    def slope(self) -> float:
        return float(self.choice.chosen.slope.value)

    @property
    def inference(self) -> str:
        return self.fit.inference

    @property
    def correlation(self) -> float:
        return self.choice.chosen.correlation

    @property
    def conflict(self) -> bool:
        """Whether the two directions lead to different conclusions."""
        return self.choice.conflict(1 - self.level)

    @property
    def tied(self) -> bool:
        return self.choice.decided_by != "criterion"

    @property
    def fit(self) -> PglsResult:
        """The chosen regression."""
        return self.choice.chosen.fit

    @property
    def reverse(self) -> PglsResult:
        """The regression in the other direction."""
        return self.choice.other.fit

    def to_frame(self) -> pd.DataFrame:
        rows = [_row(self.choice.chosen), _row(self.choice.other)]
        return pd.DataFrame(rows, pd.Index([self.response, self.predictor], name="response"))

    def findings(self) -> list[findings.Finding]:
        """Trees may disagree on the response, so both directions are listed."""
        found: list[findings.Finding] = [
            findings.Choice("response", "The response", self.response, headline=True)
        ]
        for fit in sorted([self.fit, self.reverse], key=lambda fit: fit.response):
            slope, given = wording.coefficients(fit)[1], ("response", fit.response)
            label = f"The slope of {fit.formula}"
            found.append(replace(slope, name=fit.formula, label=label, given=given, question=QUESTION))
        return [
            *found,
            findings.Choice("directions", "The two directions", "conflict" if self.conflict else "agree"),
            findings.Estimate("correlation", "The correlation", self.correlation),
        ]

    def caveats(self) -> list[str]:
        return CRITERIA[self.criterion].faults

    def answers(self) -> list[Answer]:
        slope = wording.coefficients(self.fit)[1]
        verdict = (
            f"{self.response} and {self.predictor} {self._verdict()} in {self.fit.nobs:,} species (r = "
            f"{self.correlation:.3g}, {format_p(self.pvalue)})."
        )
        size = f"The slope of {self.response} on {self.predictor} is {slope.text(self.level)}."
        open_to = "" if self.significant else unseen(slope.interval(self.level), "A slope")
        limits = sentences(open_to, support.replication(self.fit, self.predictor))
        return [Answer(QUESTION, verdict, size, limits, MEANING)]

    def summary(self) -> str:
        details = sentences(
            *support.caveats(self.fit),
            self._describe_choice(),
            f"The two directions conflict: the other gives {format_p(self.choice.other.pvalue)}."
            if self.conflict
            else "Both directions lead to the same conclusion.",
            *self.caveats(),
        )
        table = self.to_frame().drop(columns=["predictor", "se", "llf", "aic", *self.unreported])
        return paragraphs(
            *map(str, self.answers()),
            details,
            f"Each trait as the response, the chosen one first\n{format_table(table)}",
            support.rests_on(self.fit),
            "The choice of response says nothing about cause.",
        )

    @property
    def significant(self) -> bool:
        """Whether there is an association, at 1 - level."""
        return self.pvalue < 1 - self.level

    def _verdict(self) -> str:
        if not self.significant:
            return "show no clear association"
        return f"are {'positively' if self.slope > 0 else 'negatively'} associated"

    def _describe_choice(self) -> str:
        reason = CRITERIA[self.criterion].reason
        why = {
            "criterion": f"which gives {reason}" if self.criterion != "lambda" else f"which has {reason}",
            "larger p": f"which gives the larger p-value, as neither has {reason}",
            "name": f"first by name, as neither has {reason} and the p-values are equal",
        }
        return f"The response is {self.response}, {why[self.choice.decided_by]}."

    def facts(self) -> dict[str, Any]:
        names = "response predictor pvalue t_pvalue significant slope correlation conflict tied criterion"
        caveat = sentences(*self.caveats()) or None
        return self._attributes(f"{names} inference") | {"caveat": caveat, **self.tables()}

    def methods(self) -> str:
        rule = describe_rule(self.criterion)
        tests = wording.TESTS[self.inference]
        return f"We tested the association of {self.response} and {self.predictor} {rule} {tests}"

    def tables(self) -> dict[str, pd.DataFrame]:
        evidence = {"evidence": self.fit.evidence(self.predictor)} if self.inference == "robust" else {}
        return {"directions": self.to_frame(), **evidence}

    def plot(self) -> Figure:
        """The two directions side by side."""
        from cladence.figures.regression import plot_panels

        sides = {"Chosen": (self.fit, self.choice.chosen), "Reversed": (self.reverse, self.choice.other)}
        drawn = [
            panels.fit_panel(fit, f"{role}: the response's λ is {format_number(direction.signal)}.")
            for role, (fit, direction) in sides.items()
        ]
        return plot_panels(drawn, self.level)


def describe_rule(criterion: str) -> str:
    return sentences(
        "by phylogenetic generalised least squares (Grafen 1989) under Pagel's λ (Pagel 1999), fitted by "
        "maximum likelihood in both directions. The response was the trait with "
        f"{CRITERIA[criterion].reason} (Chen et al. 2023) or, in a tie, the larger p-value.",
        *CRITERIA[criterion].faults,
    )


def _row(direction: Direction) -> dict[str, Any]:
    fit, slope = direction.fit, direction.fit.to_frame().iloc[1]
    return {
        "predictor": slope.name,
        "pagel_lambda": direction.signal,
        "residual_lambda": fit.parameter,
        "slope": slope["estimate"],
        **slope[["se", "lower", "upper", "pvalue"]],
        "t_pvalue": direction.t_pvalue,
        "r2": direction.correlation**2,
        "llf": fit.llf,
        "aic": fit.aic,
    }


def correlate(
    tree: Tree,
    x: pd.Series,
    y: pd.Series,
    *,
    criterion: str = "lambda",
    level: float = 0.95,
    inference: str = "robust",
) -> Correlation | StateCorrelation | DiscretePair:
    """Test whether two traits are associated. Swapping `x` and `y` never changes the answer.

    For two continuous traits, PGLS under Pagel's λ can be significant in one direction only. Both are
    fitted, and the trait with the higher λ is the response. A tie goes to the larger p-value, and then to
    the first name. A discrete trait is a factor for a continuous one, and two discrete traits are compared
    between sister clades.

    Args:
        tree: The phylogeny.
        x: A trait, indexed by species. It is discrete if it holds words, has only two values, or has the
            dtype "category".
        y: The other trait.
        criterion: "lambda", or for comparison "residual-lambda", "llf", "aic", "r2" or "pvalue".
        level: The confidence level of the slopes' intervals; significance is judged at 1 - level.
        inference: "classical" is the published t test, which assumes that lineages are equally fast.
            "pagel" is the published test of two binary traits, which "classical" also gives for them.

    Returns:
        `pvalue` and `significant`. For continuous traits, the chosen `response`, its `slope` and both
        regressions; for discrete ones, the `independent_changes` that the test rests on.

    Unsuitable:
        For a particular slope, such as an allometry: use `pgls`.

    Example:
        >>> cladence.correlate(tree, traits["log_orbit_area"], traits["log_skull_length"]).significant
        True
    """
    require_choice("criterion", criterion, CRITERIA)
    require_choice("inference", inference, PAIR_INFERENCES)
    require_level(level)
    table = _paired(x, y)
    matching = match_species(tree, table, minimum=4)
    discrete = [name for name in table.columns if is_discrete(table[name].iloc[matching.rows])]
    if discrete:
        matching, pair = _read_pair(table, matching, discrete)
        return with_states(matching.tree, pair, inference, matching=matching, level=level)
    if inference == "pagel":
        raise InputError(NOT_BINARY.format(table.columns[0]))
    first, second = ((name, continuous_values(table[name], matching)) for name in table.columns)
    options = {"matching": matching, "level": level, "inference": inference}
    choice = decide(matching.tree.without_single_children(), (first, second), criterion, **options)
    return Correlation(matching=matching, choice=choice, criterion=criterion, level=level)


def _read_pair(table: pd.DataFrame, matching: Matching, discrete: list[str]) -> tuple[Matching, list[Trait]]:
    found = [read_states(table[name].iloc[matching.rows]) for name in discrete]
    if len(found) == 2:
        kept = ~found[0].is_missing & ~found[1].is_missing
        return without_uncertain(matching, kept, 4), [each.among(kept) for each in found]
    matching, states = (
        without_uncertain(matching, found[0].is_certain, 4),
        found[0].among(found[0].is_certain),
    )
    (name,) = table.columns.drop(discrete)
    return matching, [states, (name, continuous_values(table[name], matching))]


def _paired(x: pd.Series, y: pd.Series) -> pd.DataFrame:
    """Two traits in one table, under distinct names."""
    table = align(x, y)
    first, second = (side if trait.name is None else str(trait.name) for trait, side in ((x, "x"), (y, "y")))
    return table.set_axis([f"{first} (x)", f"{second} (y)"] if first == second else [first, second], axis=1)


def reversal(fit: PglsResult) -> str | None:
    """What to tell someone whose regression of one trait on another the higher-λ rule would turn round."""
    data, source = fit.gls.data, fit.source
    if source is None or data.row_tips is not None or data.n_terms != 2 or data.names[0] != INTERCEPT:
        return None
    x, y = ((data.names[column], data.values[:, column]) for column in (1, 2))
    two_valued = ((x[1] == x[1].min()) | (x[1] == x[1].max())).all()
    if len(source.design.formula.predictor_columns) != 1 or two_valued:
        return None
    try:
        choice = decide(data.tree, (x, y), "lambda", inference=fit.inference)
    except InputError:
        # Measurement error lets a regression use trees, such as those with twin tips, that the rule cannot.
        return None
    if choice.chosen.response == fit.response:
        return None
    conflict = choice.conflict(1 - fit.level)
    if choice.decided_by != "criterion" and not conflict:
        return None
    chosen, other = choice.chosen, choice.other
    return (
        f"To test for association, the higher-λ rule would reverse this regression: λ is "
        f"{format_number(chosen.signal)} for {chosen.response} and {format_number(other.signal)} for "
        f"{other.response}. That comes to {'a different' if conflict else 'the same'} conclusion; see "
        "cladence correlate."
    )
