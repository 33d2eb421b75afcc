"""What the templates may ask of the saved timings in benchmarks/results."""

from functools import cache
from pathlib import Path

import pandas as pd

from docs.tools.markdown import markdown_table, rounded, two_figures

RESULTS = Path(__file__).parents[2] / "benchmarks" / "results"
MEGABYTES = {"megabytes": 1, "peak_mb": 1, "peak_gigabytes": 1000}
# Jobs that differ only in this are one job on other data.
KIND_OF_DATA = r", (?:[\d.]+ changes a tip|strict|independent|inherited)$"
# Suites whose jobs do not name what they time.
SUBJECTS = {"dating": "Dating", "discrete": "Discrete", "multivariate": "Many traits", "processes": "Models"}


@cache
def _timings():
    """Every suite's rows."""
    suites = {path.stem: pd.read_csv(path, dtype={"size": str}) for path in sorted(RESULTS.glob("*.csv"))}
    rows = pd.concat(suites, names=["suite", None]).reset_index(level="suite").reset_index(drop=True)
    rows["job"] = rows["job"].str.replace(KIND_OF_DATA, "", regex=True)
    rows["tips"] = pd.to_numeric(rows["size"], errors="coerce")
    rows["memory"] = pd.concat([rows[name] * unit for name, unit in MEGABYTES.items()], axis=1).max(axis=1)
    return rows


def duration(seconds):
    return f"{two_figures(1000 * seconds)} ms" if seconds < 0.995 else f"{two_figures(seconds)} s"


def timing(suite, job, size):
    """One row. It is an error if there is none, or more than one."""
    rows = _timings()
    [row] = rows[(rows["suite"] == suite) & (rows["job"] == job) & (rows["size"] == str(size))].itertuples()
    return row


def _size(row):
    if pd.isna(row.tips):
        return row.size.split(", ")[0].replace(" x ", " × ")
    return rounded(row.tips) if row.tips else ""


def _job(suite, job):
    subject = f"{SUBJECTS[suite]}: " if suite in SUBJECTS and not job.startswith("cladence") else ""
    return f"[{subject}{job}](../benchmarks/results/{suite}.csv)"


def beside_peers(where):
    """Each job and peer, with its range over the sizes. Of several trees or data, the worst counts."""
    rows = _timings().dropna(subset="ratio").sort_values("ratio")
    rows = rows.drop_duplicates(["suite", "job", "peer", "size"]).sort_index().query(where)
    lines = []
    for (suite, job, peer), sizes in rows.groupby(["suite", "job", "peer"], sort=False):
        worst = list(sizes.sort_values("tips", kind="stable").itertuples())
        ratios = sorted(row.ratio for row in worst)
        span = _span(two_figures(ratios[0]), two_figures(ratios[-1]))
        lines.append([_job(suite, job), peer, _span(_size(worst[0]), _size(worst[-1])), span])
    return markdown_table(["Job", "Beside", "Size", "Times as fast"], lines)


def _span(first, last):
    return first if first == last else f"{first} to {last}"


def largest(where):
    """Each job at its largest size, on the shape of tree that took longest."""
    rows = _timings().query(where).sort_values(["tips", "seconds"], kind="stable")
    lines = [
        [_job(row.suite, row.job), _size(row), duration(row.seconds), _memory(row.memory)]
        for row in rows.drop_duplicates(["suite", "job"], keep="last").sort_index().itertuples()
    ]
    return markdown_table(["Job", "Size", "Time", "Memory"], lines)


def first_runs():
    rows = _timings().query("suite == 'first_run'")
    lines = [
        [_job(row.suite, row.job), *map(duration, (row.first_seconds, row.seconds, row.imports_seconds))]
        for row in rows.itertuples()
    ]
    return markdown_table(["On the example data", "First run", "Later", "Importing pandas and Numba"], lines)


def _memory(megabytes):
    return "" if pd.isna(megabytes) else f"{two_figures(megabytes)} MB"
