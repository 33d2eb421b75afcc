"""`manova` beside mvMORPH's `mvgls`, on the same data of 60 species. Rates are percentages.

mvgls gives Pillai's trace. With 100 responses it is penalised, and makes 39 permutations, which takes
seconds, so those data sets are few. Without R and mvMORPH, the saved table is left as it is.
"""

import subprocess
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

import cladence
from benchmarks.support import r_has
from validation.studies.multivariate import REPLICATES, regressions
from validation.studies.trait_models import run
from validation.support import at_most

DATA_SETS = {4: 200, 100: 25}
MARKS = [at_most("manova_mvgls", "manova", 8, where="effect == 0", replicates="datasets")]
JOB = """suppressMessages(library(mvMORPH))
set.seed(0)
for (each in seq_len(%d) - 1) {
  data <- as.matrix(read.csv(paste0(each, ".csv"), row.names = 1))
  wide <- ncol(data) > nrow(data)
  given <- list(Y = data[, -1], x = data[, 1])
  fit <- mvgls(Y ~ x, given, read.tree(paste0(each, ".nwk")), "lambda", if (wide) "H&L" else "LL")
  cat(manova.gls(fit, nperm = 39, permutation = "approx")$pvalue, "\\n")
}"""


def cell(kind, size, effect):
    data = list(islice(regressions(kind, size, effect), 0, None, REPLICATES // DATA_SETS[size]))
    own = [cladence.manova("~ x", *each).pvalues.item() for each in data]
    with tempfile.TemporaryDirectory() as folder:
        for number, (tree, table, responses) in enumerate(data):
            Path(folder, f"{number}.nwk").write_text(tree.to_newick())
            table[["x"]].join(responses).to_csv(Path(folder, f"{number}.csv"))
        Path(folder, "job.R").write_text(JOB % len(data))
        done = subprocess.run(["Rscript", "job.R"], cwd=folder, capture_output=True, text=True, check=True)
    other = np.array(done.stdout.split(), float)
    rates = {"manova": 100 * np.mean(np.array(own) < 0.05), "mvgls": 100 * np.mean(other <= 0.05)}
    return {"kind": kind, "responses": size, "effect": effect, "datasets": len(data)} | rates


def main():
    if r_has("mvMORPH"):
        designs = [(4, 0.0), (4, 0.25), (100, 0.0), (100, 0.1)]
        run("manova_mvgls", cell, [(kind, *each) for kind in ("Brownian", "drift") for each in designs], 3)
