"""Records, added one at a time and in order, and the tables that they come to."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cladence.inference.estimates import Estimates
from cladence.inference.multiplicity import false_discovery
from cladence.pooling.record import Record, Wording
from cladence.pooling.rubin import Moments, pooled_pvalue
from cladence.tree import Tree

MOST_PER_TREE_COLUMNS = 1000


class Pool:
    """Coefficients and branches are kept as running sums. Statistics are kept whole, for their quantiles."""

    def __init__(self, summary_tree: Tree, level: float) -> None:
        self.summary_tree, self.level = summary_tree, level
        self.trees: set[int] = set()
        self.successes: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self.failures: list[tuple[int, str, str]] = []
        self.dropped: Counter[tuple[str, str, str]] = Counter()
        self.dropped_as_first: Counter[str] = Counter()
        self.headlines: dict[str, tuple[str, tuple[str, str] | None]] = {}
        self.wordings: dict[str, Wording] = {}
        self.other_methods: dict[str, tuple[str, tuple[str, ...]]] = {}
        self.prefaces: Counter[str] = Counter()
        self._tests: set[str] = set()
        self._leading: dict[tuple[str, str], bool] = {}
        self._terms: dict[tuple[str, str], int] = {}
        self._coefficients, self._df, self._skew = Moments(), Moments(), Moments()
        self._statistics: dict[tuple[str, str], tuple[array[int], array[float]]] = defaultdict(
            lambda: (array("I"), array("d"))
        )
        self._choices: Counter[tuple[str, str, str]] = Counter()
        self._branches: dict[tuple[str, str], Moments] = defaultdict(lambda: Moments(summary_tree.n_nodes))
        self._found = np.zeros(summary_tree.n_nodes, dtype=np.int64)

    def add(self, record: Record) -> None:
        self.notes.update(dict.fromkeys(record.notes, 1))
        if record.problem:
            self.failures.append((record.tree, record.trait, record.problem))
            return
        self.trees.add(record.tree)
        self.successes[record.trait] += 1
        self.failures += [(record.tree, *part) for part in record.failed_parts]
        self._choices.update((trait, question, answer) for trait, question, answer in record.choices)
        self.headlines |= {name: (label, given) for name, label, given in record.headlines}
        self._add_words(record)
        self.prefaces.update([record.preface] if record.preface else [])
        self._tests.update(name for _, name, _, is_test in record.statistics if is_test)
        for trait, name, value, _ in record.statistics:
            trees, values = self._statistics[trait, name]
            trees.append(record.tree)
            values.append(value)
        self.dropped_as_first[record.trait] += record.dropped is None
        for reason, names in (record.dropped or {}).items():
            self.dropped.update((record.trait, name, reason) for name in names)
        if record.coefficients:
            self._add_coefficients(record)
        if record.branches:
            self._add_branches(record)

    def _add_words(self, record: Record) -> None:
        for name, words in record.wordings.items():
            new = Wording(*words)
            known = self.wordings.setdefault(name, new)
            # A label that names one trait cannot stand for them all.
            if record.trait and known.label != new.label:
                self.wordings[name] = known._replace(label=name)
        if record.methods:
            kind, paragraph, works = record.methods
            self.other_methods.setdefault(kind, (paragraph, tuple(works)))

    def _add_coefficients(self, record: Record) -> None:
        places = np.array(
            [
                self._terms.setdefault((trait, term), len(self._terms))
                for trait, term, *_ in record.coefficients
            ]
        )
        estimates, errors, df, skew = np.array([row[2:] for row in record.coefficients]).T
        for moments, values in (self._coefficients, estimates), (self._df, df), (self._skew, skew):
            moments.add(places, values, errors)

    def _add_branches(self, record: Record) -> None:
        found = np.array(record.found)
        self._found[found] += 1
        for name, trait, is_headline, values, errors in record.branches:
            known = np.full(len(found), np.nan) if errors is None else np.array(errors)
            self._branches[trait, name].add(found, np.array(values), known)
            self._leading[trait, name] = is_headline

    def coefficients(self) -> pd.DataFrame:
        moments = self._coefficients
        with np.errstate(invalid="ignore", divide="ignore"):
            df = moments.degrees_of_freedom(self._df.mean)
            columns = Estimates(moments.mean, np.sqrt(moments.total), df, self._skew.mean).columns(self.level)
            columns |= {"skew": self._skew.mean, "tree_share": moments.added / moments.total}
        table = pd.DataFrame(columns, _index(self._terms, "trait", "term")).assign(
            n_trees=moments.count.astype(int)
        )
        if len(table.index.unique("trait")) > 1:
            table["qvalue"] = table["pvalue"].groupby(level="term").transform(false_discovery)
        return table.assign(**self._ratios(table))

    def _ratios(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """Coefficients that are logarithms, as the ratios that people quote."""
        names = [self.wordings[term].ratio.partition(" for ")[0] for _, term in table.index]
        if not any(names):
            return {}
        with np.errstate(over="ignore"):
            ratios = np.exp(table.loc[list(map(bool, names)), ["estimate", "lower", "upper"]])
        columns = max(names).replace(" ", "_"), "ratio_lower", "ratio_upper"
        return {name: values for name, (_, values) in zip(columns, ratios.items(), strict=True)}

    def statistics(self) -> pd.DataFrame:
        rows = [self._spread(name, np.asarray(values)) for (_, name), (_, values) in self._statistics.items()]
        columns = ["median", "low", "high", "significant", "pooled", "n_trees"]
        table = pd.DataFrame(rows, _index(self._statistics, "trait", "statistic"), columns)
        table = table[table["n_trees"] > 0]
        pvalues = table["pooled"]
        if len(table.index.unique("trait")) < 2 or pvalues.isna().all():
            return table
        # The false discovery rate of each test is controlled over the traits.
        return table.assign(qvalue=pvalues.groupby(level="statistic").transform(false_discovery))

    def _spread(self, name: str, values: np.ndarray) -> tuple[float, ...]:
        values, alpha = np.sort(values[~np.isnan(values)]), 1 - self.level
        if not (count := len(values)):
            return *[np.nan] * 5, 0
        # The limits are values that some tree gave, so that an infinite one spoils nothing.
        outside = int(round(count * alpha / 2, 9))
        median = (values[(count - 1) // 2] + values[count // 2]) / 2
        test = np.nan, np.nan
        if name in self._tests:
            test = int(np.count_nonzero(values < alpha)) / count, pooled_pvalue(values)
        return median, values[outside], values[-1 - outside], *test, count

    def per_tree(self) -> pd.DataFrame | None:
        if len(self._statistics) > MOST_PER_TREE_COLUMNS:
            return None
        columns = {
            f"{trait}: {name}" if trait else name: pd.Series(np.asarray(values), np.asarray(trees, dtype=int))
            for (trait, name), (trees, values) in self._statistics.items()
        }
        return pd.DataFrame(columns).rename_axis("tree")

    def choices(self) -> pd.DataFrame:
        """Each question's answers, commonest first."""
        questions = {key[:2]: None for key in self._choices}
        rank = {question: place for place, question in enumerate(questions)}
        keys = sorted(self._choices, key=lambda key: (rank[key[:2]], -self._choices[key], key[2]))
        shares = [self._choices[key] / self.successes[key[0]] for key in keys]
        return pd.DataFrame({"share": shares}, _index(keys, "trait", "question", "answer"))

    def clades(self) -> pd.DataFrame | None:
        if not self._branches:
            return None
        columns: dict[str, np.ndarray] = {}
        for (trait, name), moments in self._branches.items():
            parts = {"": moments.mean, "_sd": np.sqrt(moments.between), "_se": np.sqrt(moments.total)}
            columns |= {
                _column(name + kind, trait): values
                for kind, values in parts.items()
                if not kind or not np.isnan(values).all()
            }
        columns["support"] = self._found / self.successes.total()
        return pd.DataFrame(columns, self.summary_tree.node_index)

    def leading_columns(self) -> list[str]:
        """The first trait's headline columns of `clades`, or else its first."""
        keys = list(self._leading)
        marked = [key for key in keys if self._leading[key] and key[0] == keys[0][0]]
        return [_column(name, trait) for trait, name in marked or keys[:1]]


def _column(name: str, trait: str) -> str:
    return f"{name}:{trait}" if trait else name


def _index(keys: Iterable[tuple[str, ...]], *names: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(pd.DataFrame(list(keys), columns=list(names), dtype=object))
