"""What a pooled result says."""

import pandas as pd

from cladence.base.errors import listed
from cladence.inference.clades import by_clade
from cladence.inference.wording import format_percent, format_table, paragraphs, sentences
from cladence.pooling import answers
from cladence.pooling.tables import PooledTables

MOST_ROWS, MOST_COLUMNS, MOST_SENTENCES, MOST_CLADES = 24, 8, 4, 5
MOST_TRAITS, MOST_SIDE_BY_SIDE = 12, 4
BARNARD_RUBIN = (
    "Barnard, J. & Rubin, D. B. (1999). Small sample degrees of freedom with multiple imputation. "
    "Biometrika 86: 948-955."
)


def uses_rubin(result: PooledTables) -> bool:
    return result.n_trees > 1 and bool(len(result.coefficients))


def summary(result: PooledTables) -> str:
    unasked = [each for each in result.findings() if not each.asks][:MOST_SENTENCES]
    stated = [each.sentence(result.level, answers.remark(result, each)) for each in unasked]
    lead = result.lead(*_prefaces(result), _scope(result), *stated, failures(result))
    tables = _of_traits(result) if result.traits else [_coefficients(result), _statistics(result)]
    return paragraphs(lead, *tables, _choices(result), _clades(result))


def _prefaces(result: PooledTables) -> list[str]:
    shown = [
        sentence if count == result.n_trees else f"On {count:,} of the trees: {sentence}"
        for sentence, count in list(result.prefaces.items())[:MOST_SENTENCES]
    ]
    more = len(result.prefaces) - len(shown)
    return [*shown, f"The like holds for {more:,} more traits." if more else ""]


def _scope(result: PooledTables) -> str:
    first, what = result.first, result.title
    if first.subject() and (first.parts() or not result.traits):
        what += f" ({first.subject()})"
    if result.traits:
        what += f" for {len(result.traits):,} {first.part_name}"
    if result.matching is not None:
        what += f" in {result.matching.tree.n_tips:,} species"
    if result.n_given == 1:
        return f"{what}."
    cuts = [f"a burn-in of {result.burnin:,}"] if result.burnin else []
    cuts += [f"thinning to one in {result.thin:,}"] if result.thin > 1 else []
    given = f" of {result.n_given:,}" if result.n_given not in (None, result.n_trees) else ""
    after = f", after {' and '.join(cuts)}" if cuts else ""
    return f"{what}, over {result.n_trees:,}{given} trees{after}."


def failures(result: PooledTables) -> str:
    table = result.failures
    if table.empty:
        return ""
    places = [
        " on ".join(filter(None, [trait, "" if result.n_given == 1 else f"tree {tree:,}"]))
        for tree, trait in zip(table["tree"], table["trait"], strict=True)
    ]
    if len(places) == 1:
        return f"One analysis failed and is left out, {places[0]}: {table['problem'].iloc[0]}"
    return (
        f"{len(table):,} analyses failed and are left out: {listed(places, 5)}. The table of failures says "
        f"why; the first: {table['problem'].iloc[0]}"
    )


def _coefficients(result: PooledTables) -> str:
    table = result.coefficients.drop(columns=["t", "skew"])
    if table.empty:
        return ""
    if not uses_rubin(result):
        return f"Coefficients\n{_shown(table.drop(columns=['tree_share', 'n_trees']))}"
    return (
        f"Coefficients, pooled by Rubin's rules\n{_shown(table)}\n"
        "tree_share is the share of the variance that comes from the choice of tree."
    )


def _statistics(result: PooledTables) -> str:
    if result.statistics.empty:
        return ""
    of_tests = " For a test, significant is the share of trees that pass it." if result.tests else ""
    return (
        f"Across the trees\n{_shown(result.statistics.rename(index=result.label))}\n"
        f"{format_percent(result.level)} of the trees lie from low to high; that is not a confidence "
        f"interval.{of_tests}"
    )


def _of_traits(result: PooledTables) -> list[str]:
    """A table for each question, and one of the estimates that answer none."""
    tested, tables = answers.tested(result), []
    for name, table in tested.items():
        size = answers.size_of(result, name)
        estimate = f" Estimate: {result.label(size)}." if size and size != name else ""
        tables.append(f"{answers.question_of(result, name)}{estimate}\n{_shown(table, MOST_TRAITS)}")
    if tested and result.n_trees > 1:
        tables.append("P-values and coefficients are pooled, and other numbers are medians over the trees.")
    if not set(tested) & set(result.coefficients.index.unique("term")):
        tables.append(_coefficients(result))
    return [*tables, _untested(result, {answers.size_of(result, name) for name in tested} | set(tested))]


def _untested(result: PooledTables, shown: set[str]) -> str:
    names = [each for each in result.statistics.index.unique("statistic") if each in result.wordings]
    if not (names := [each for each in names if each not in shown]):
        return ""
    table = result.by_trait()[names]
    if len(table) > MOST_SIDE_BY_SIDE:
        table = table.agg(["min", "median", "max"])
    return f"Other numbers\n{_shown(table.T.rename(index=result.label))}"


def _choices(result: PooledTables) -> str:
    if result.choices.empty:
        return ""
    choices = result.choices.rename(index=result.label, level="question")
    if result.n_trees == 1:
        return f"Answers\n{_shown(choices.reset_index('answer')[['answer']])}"
    return f"The share of trees that give each answer\n{_shown(choices)}"


def _clades(result: PooledTables) -> str:
    if result.clades is None or result.n_trees == 1:
        return ""
    tree = "the summary tree"
    if result.summary_number is not None:
        tree = f"tree {result.summary_number:,} (choose another as the summary tree)"
    sizes = result.clades[result.leading_columns].sum(axis=1).abs()
    # Among equals, as are chances that add up to 1, the largest clades come first.
    ranks = pd.DataFrame({"size": sizes.astype("float32"), "species": result.summary_tree.clade_sizes})
    largest = ranks[(sizes > 0) & (result.clades["support"] >= 0.5)].nlargest(MOST_CLADES, list(ranks)).index
    columns = list(dict.fromkeys([*result.clades.columns[: MOST_COLUMNS - 2], "support"]))
    return (
        f"By clade on {tree}: the largest {' or '.join(result.leading_columns)} among clades in half the "
        f"trees or more\n{_shown(by_clade(result.summary_tree, result.clades.loc[largest, columns]))}"
    )


def _shown(table: pd.DataFrame, most: int = MOST_ROWS) -> str:
    return format_table(table.dropna(axis=1, how="all"), most)


def methods(result: PooledTables) -> str:
    parts, is_sample = [result.first.methods()], result.n_trees > 1
    parts += [paragraph for paragraph, _ in result.other_methods]
    if result.traits:
        how = ", by the method that suits its kind" if result.other_methods else ""
        parts.append(f"This was done for each of {len(result.traits):,} {result.first.part_name}{how}.")
    if is_sample:
        parts.append(
            f"We repeated the analysis, described here for the first tree, on each of {result.n_trees:,} "
            f"trees, and summarised parameters by their median and central {format_percent(result.level)}."
        )
    if is_sample and result.tests:
        parts.append("P-values were pooled by applying Rubin's rules to their normal scores.")
    if result.traits and answers.tested(result):
        parts.append(
            "Each test's p-values were adjusted across all that had it by the Benjamini-Hochberg procedure."
        )
    if uses_rubin(result):
        parts.append(
            "Coefficients were pooled by Rubin's rules, with degrees of freedom after Barnard & Rubin (1999)."
        )
    if is_sample and result.clades is not None:
        parts.append("Each branch's values were averaged over the trees that contain its clade.")
    return sentences(*parts)
