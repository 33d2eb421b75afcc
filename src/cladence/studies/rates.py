"""`study_rates`: the whole analysis of one trait's rates, as ``cladence rates`` runs it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import pandas as pd

from cladence.arma.autocorrelation import AutocorrelationTest, autocorrelation
from cladence.arma.compare import LEGEND, PAPER_ORDERS, RateModels, compare
from cladence.arma.data import Method, NotIdentifiable, RateData, prepare
from cladence.arma.groups import Grouped, Groups, group_branches
from cladence.arma.heterogeneity import HeterogeneityTest, heterogeneity
from cladence.arma.likelihood import Order
from cladence.arma.persistence import Persistence, fit_persistence, with_groups
from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.clades import by_clade
from cladence.inference.findings import BranchEstimate, BranchScale, Finding
from cladence.inference.result import Result
from cladence.inference.wording import format_p, format_table, paragraphs, sentences
from cladence.parallel import run_tasks
from cladence.speed.evolving import fit_evolving
from cladence.speed.evolving_result import EvolvingRates
from cladence.speed.log_scale import ScaleDependent, on_both_scales
from cladence.tree import Tree

# On smaller trees, starting threads costs more than they save.
THREADS_FROM_TIPS = 300
ALL_SPECIES, DURATION = "all species", "how long a direction lasts"
QUOTE_PHI = (
    "Quote this φ, which allows for uneven rates. Those in the table of models and its average do not, and "
    "each belongs to another model."
)
UNEVEN = "None of the models fits fully, since speed varies here."
WHICH_PHI = (
    "To compare groups in φ, quote these last two tables, which come from one fit to the whole tree. Pruning "
    "joins branches, so φ on a group's own tree is another quantity; for that, quote the group's sentence, "
    "which allows for uneven rates. With few species the estimates can differ widely."
)


def study_rates(
    tree: Tree,
    y: pd.Series,
    groups: Groups = None,
    method: Method = "exact",
    *,
    constant: bool = False,
    weighted: bool = False,
    all_orders: bool = False,
    level: float = 0.95,
) -> RateStudy:
    """The rate on every branch, the model table, and whether direction and speed are inherited.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species.
        groups: A Series or a dict of clades, as in `heterogeneity_test`. The models and the test are then
            repeated on each group's own tree, and the groups are compared in half-life and in AR(1)'s φ.
        all_orders: Compare the groups under each published order too, as the two-step method always does.
        method, constant, weighted, level: As in `rate_arma`.

    Returns:
        All that ``cladence rates`` reports. A question that the tree cannot answer is in `unanswered`.

    Unsuitable:
        For finding the clades in which speed changed; see `rate_shifts`.

    Example:
        >>> cladence.study_rates(tree, traits["log_skull_length"]).rates.shape
        (178,)
    """
    options = method, constant, weighted, level
    grouped = None if groups is None else group_branches(tree, y, groups, *options)
    data = prepare(tree, y, *options) if grouped is None else grouped.data
    if all_orders and grouped is None:
        raise InputError("All orders are for comparing groups, and no groups were given.")
    orders = PAPER_ORDERS if all_orders or method != "exact" else PAPER_ORDERS[:1]

    def on_scale(name: str, values: Floats, _noise: object) -> RateStudy:
        scaled = data._replace(trait=name, values=values)
        return _study(scaled, grouped and grouped._replace(data=scaled), orders)

    return on_both_scales(on_scale, data.tree, data.trait, data.values)


def _attempt(job: Callable[[], Any]) -> Any:
    try:
        return job()
    except NotIdentifiable as reason:
        return reason


def _describe(data: RateData) -> tuple[RateModels, AutocorrelationTest | NotIdentifiable]:
    return compare(data), _attempt(partial(autocorrelation, data))


def _lasting(data: RateData, grouped: Grouped | None) -> tuple[Persistence, Persistence | NotIdentifiable]:
    whole = fit_persistence(data)
    return whole, _attempt(partial(with_groups, whole, grouped)) if grouped else whole


def _jobs(data: RateData, grouped: Grouped | None, orders: Sequence[Order]) -> dict[Any, Callable[[], Any]]:
    """The fits that do not depend on each other, the longest first."""
    jobs: dict[Any, Callable[[], Any]] = {ALL_SPECIES: partial(_describe, data)}
    if data.method == "exact":
        jobs[DURATION] = partial(_lasting, data, grouped)
    if grouped is not None:
        jobs |= {order: partial(heterogeneity, grouped, order) for order in orders}
        for group in range(len(grouped.names)):
            jobs[group] = partial(lambda group: _describe(grouped.of_group(group)), group)
    return jobs


def _study(data: RateData, grouped: Grouped | None, orders: Sequence[Order]) -> RateStudy:
    jobs, unanswered = _jobs(data, grouped, orders), dict[str, str]()
    run: Callable[..., Any] = run_tasks if data.tree.n_tips > THREADS_FROM_TIPS else map
    done = dict(zip(jobs, run(_attempt, list(jobs.values())), strict=True))

    def answer(question: str, outcome: Any) -> Any:
        if isinstance(outcome, NotIdentifiable):
            unanswered[question] = str(outcome)
            return None
        return outcome

    def part(name: str, models: RateModels, test: Any) -> Part:
        return Part(models.best.tree.n_tips, models, answer(f"direction in {name}", test))

    if isinstance(done[ALL_SPECIES], NotIdentifiable):
        raise done[ALL_SPECIES]
    whole, lasting = part(ALL_SPECIES, *done[ALL_SPECIES]), answer(DURATION, done.get(DURATION))
    lasting = lasting and (answer("differences in half-life", lasting[1]) or lasting[0])
    parts: dict[str, Part] = {}
    comparisons: dict[str, HeterogeneityTest] = {}
    for group, name in enumerate(grouped.names if grouped else []):
        if found := answer(f"group {name}", done[group]):
            parts[name] = part(name, *found)
    for order in orders if grouped else ():
        if not (test := answer("differences between groups", done[order])):
            break
        comparisons[test.model] = test
    speed = fit_evolving(
        data.matching, data.tree, data.trait, data.values, None, trend=False, level=data.level
    )
    return RateStudy(
        matching=data.matching,
        trait=data.trait,
        level=data.level,
        persistence=lasting,
        whole=whole,
        speed=speed,
        groups=parts,
        heterogeneity=comparisons,
        unanswered=unanswered,
    )


def _disagreement(lasting: Persistence, test: AutocorrelationTest) -> str:
    """Why the paper's form of the question has another answer than the half-life, if it has."""
    in_time, in_branches = (each.pvalue < 1 - test.level for each in (lasting, test))
    if in_branches and test.estimate < 0:
        return "A negative φ is a reversal at each split, which no half-life can describe."
    if in_time == in_branches:
        return ""
    if in_time:
        return "The test of φ has less power than that of the half-life, as it ignores how long branches are."
    return (
        "The two answers differ because φ lets a rate jump at each split, however short the branch: a "
        "direction may last for some splits, and not for a set time."
    )


@dataclass(frozen=True)
class Part:
    """The model table and the test of φ for some species."""

    n_species: int
    models: RateModels
    test: AutocorrelationTest | None

    def facts(self) -> dict[str, Any]:
        return {"n_species": self.n_species, "models": self.models, "autocorrelation": self.test}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateStudy(ScaleDependent):
    """Everything about one trait's rates.

    Attributes:
        persistence: For how long a lineage keeps its direction; None for the two-step method.
        whole: The models and the test of φ for all species.
        speed: Each branch's Brownian variance, and the tests of whether it varies and is inherited.
        groups: As `whole`, for each group.
        heterogeneity: The test between groups under each model.
        unanswered: Why some questions have no answer on this tree.
    """

    title: ClassVar[str] = "Rates of evolution"
    persistence: Persistence | None
    whole: Part
    speed: EvolvingRates
    groups: Mapping[str, Part]
    heterogeneity: Mapping[str, HeterogeneityTest]
    unanswered: Mapping[str, str]

    @property
    def rates(self) -> pd.Series:
        """The signed rate on each branch, under the best model."""
        return self.whole.models.best.rates

    @property
    def _between(self) -> HeterogeneityTest | None:
        """The comparison of groups under the simplest model, which is the one to quote."""
        return next(iter(self.heterogeneity.values()), None)

    def _steps(self) -> list[Result]:
        steps = self.persistence, self.whole.test, self.speed, self.whole.models, self._between
        return [step for step in steps if step]

    def findings(self) -> list[Finding]:
        further = [
            replace(each, name=f"{name}: {each.name}", label=f"{name}: {each.label}")
            for name, part in self.groups.items()
            for step in filter(None, (part.test, part.models))
            for each in step.findings()
        ] + [each for test in list(self.heterogeneity.values())[1:] for each in test.findings()]
        # φ is another form of the question that the half-life answers.
        main = [
            replace(each, headline=False) if self.persistence and step is self.whole.test else each
            for step in self._steps()
            for each in step.findings()
        ]
        return self.log_tests() + main + [replace(each, headline=False) for each in further]

    def caveats(self) -> list[str]:
        of_steps = dict.fromkeys(each for step in self._steps() for each in step.caveats())
        return [*of_steps, *(f"No answer on {what}. {why}" for what, why in self.unanswered.items())]

    def brief_verdict(self) -> str:
        direction, between = self.persistence or self.whole.test, self._between
        pvalues = {
            f"that change keeps {'' if self.persistence else 'or reverses '}its direction": direction
            and direction.pvalue,
            "that the groups differ in φ": between and between.pvalue,
        }
        clauses = [
            f"{'' if pvalue < 1 - self.level else 'no '}evidence {claim} ({format_p(pvalue)})"
            for claim, pvalue in pvalues.items()
            if isinstance(pvalue, float)
        ]
        return "; there is ".join([self.speed.brief_verdict(), *clauses])

    def answers(self) -> list[Answer]:
        of_time = self.persistence.answers() if self.persistence else []
        of_groups = [each._replace(terms="") for each in self._between.answers()] if self._between else []
        return [
            *of_time[:1],
            *self._phi(),
            *self.speed.answers(),
            *of_time[1:],
            *of_groups,
            self._model(),
        ]

    def _phi(self) -> list[Answer]:
        lasting, test = self.persistence, self.whole.test
        if test is None:
            why = f"No answer on direction in {ALL_SPECIES}. {self.unanswered[f'direction in {ALL_SPECIES}']}"
            return [] if lasting else [Answer("Does change keep its direction?", why)]
        (answer,) = test.answers()
        if test.method != "exact":
            return [answer._replace(size=f"{answer.size} This is the φ of the published test.")]
        answer = answer._replace(size=sentences(answer.size, QUOTE_PHI))
        if lasting is None:
            return [answer]
        verdict = "There is no evidence of that"
        if test.pvalue < 1 - self.level:
            verdict = "It tends to be inherited" if test.estimate > 0 else "It tends to be reversed"
        return [
            answer._replace(
                verdict=sentences(f"{verdict} ({format_p(test.pvalue)}).", _disagreement(lasting, test)),
                terms=f"{answer.terms} It asks the first question in branches and not in time.",
            )
        ]

    def _model(self) -> Answer:
        (answer,) = self.whole.models.answers()
        return answer._replace(verdict=sentences(UNEVEN if self.speed.varies else "", answer.verdict))

    def summary(self) -> str:
        models, lasting, first = self.whole.models, self.persistence, self._between
        opening = f"Rates of {models.trait} in {self.whole.n_species:,} species ({models.method} method)."
        fastest = f"The fastest signed rates, under {models.best.model}\n{format_table(self._fastest())}"
        lead = self.lead(opening)
        sections = [
            lead,
            first.painting if first and first.painting not in lead else "",
            fastest,
            f"Models, which assume even rates\n{models.details()}",
            LEGEND,
            lasting.groups_table() if lasting else "",
        ]
        for name, part in self.groups.items():
            heading = f"{name}: {part.n_species:,} species, on their own pruned tree"
            verdicts = [part.test.verdict()] if part.test else []
            sections.append("\n".join([heading, *verdicts, part.models.details()]))
        if first:
            sections.append(f"Differences between groups in φ\n{format_table(self._heterogeneity_table())}")
            sections.append(f"Each group under {first.model}\n{format_table(first.fits)}")
            if models.method == "exact":
                sections.append(WHICH_PHI)
        return self.with_log_verdict(paragraphs(*sections))

    def _fastest(self) -> pd.DataFrame:
        table = self.whole.models.best.to_frame()
        rows = table["rate"].abs().reset_index(drop=True).nlargest(5).index
        return by_clade(self.whole.models.best.tree, table.iloc[rows])

    def _heterogeneity_table(self) -> pd.DataFrame:
        rows = {
            model: (test.estimate, *test.interval, test.statistic, test.df, test.pvalue, test.tau2_pvalue)
            for model, test in self.heterogeneity.items()
        }
        columns = ["difference", "lower", "upper", "statistic", "df", "pvalue", "tau2_pvalue"]
        return pd.DataFrame(rows.values(), pd.Index(rows, name="model"), columns).dropna(axis=1)

    def to_frame(self) -> pd.DataFrame:
        """A row per branch: its signed ``rate`` and Brownian ``variance``, with intervals."""
        speed = self.speed.to_frame().set_axis(["variance", "variance_lower", "variance_upper"], axis=1)
        groups = [test.branch_groups for test in self.heterogeneity.values()][:1]
        return pd.concat([self.whole.models.best.to_frame(), speed, *groups], axis=1)

    def facts(self) -> dict[str, Any]:
        return {
            **self._attributes("trait persistence speed heterogeneity unanswered on_log_scale"),
            "method": self.whole.models.method,
            **self.whole.facts(),
            "groups": {name: part.facts() for name, part in self.groups.items()},
        }

    def methods(self) -> str:
        return sentences(*(step.methods() for step in self._steps()), self.log_methods())

    def references(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(work for step in self._steps() for work in step.references()))

    def tables(self) -> dict[str, pd.DataFrame]:
        models = self.whole.models
        tables = {**models.best.tables(), "rates": self.to_frame(), **models.tables()}
        if self.persistence:
            tables |= self.persistence.test_tables()
        if self.whole.test:
            tables |= self.whole.test.tables()
        if of_groups := {name: part.models.table for name, part in self.groups.items()}:
            tables["group_models"] = pd.concat(of_groups, names=["group"])
        if tests := {name: part.test.to_frame() for name, part in self.groups.items() if part.test}:
            tables["group_autocorrelation"] = pd.concat(tests, names=["group"])
        if self._between:
            tables |= {"heterogeneity": self._heterogeneity_table(), **self._between.tables()}
        return tables

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.whole.models.best.tree, self.to_frame()

    def branch_scales(self) -> dict[str, BranchScale]:
        return self.whole.models.best.branch_scales() | {"variance": self.speed.branch_scales()["rate"]}

    def branch_estimates(self) -> list[BranchEstimate]:
        return [*self.whole.models.best.branch_estimates(), BranchEstimate("variance", self.speed.rates)]

    def plot(self, **options: Any) -> Figure:
        """The tree coloured by signed rate; the options are those of `figures.tree.plot_tree`."""
        return self.whole.models.best.plot(**options)

    def figures(self) -> dict[str, Figure]:
        steps = [self.whole.models.best, *self._steps()]
        return {name: figure for step in steps for name, figure in step.figures().items()}
