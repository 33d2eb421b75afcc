"""`optimum_shifts` beside l1ou with its default pBIC, on the same data. Rates are percentages.

l1ou takes seconds for each data set, so there are few. Without R and l1ou, the saved table is left as it is.
"""

import subprocess
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.support import r_has
from validation.studies import optimum_shifts as ours
from validation.studies.trait_models import percent
from validation.support import at_most, in_parallel, save

REPLICATES, EVERY = 30, 33
NULLS = ["Brownian", "tip noise", "one optimum", "fast clade"]
MARKS = [at_most("optimum_shifts_l1ou", "any shift", 8, where=f"truth in {NULLS}", replicates=REPLICATES)]
JOB = """suppressMessages(library(l1ou))
for (each in seq_len(%d) - 1) {
  y <- read.csv(paste0(each, ".csv"), row.names = 1)
  data <- adjust_data(read.tree(paste0(each, ".nwk")), as.matrix(y), quietly = TRUE)
  fit <- suppressWarnings(estimate_shift_configuration(data$tree, data$Y, max.nShifts = 10, quietly = TRUE))
  below <- phangorn::Descendants(data$tree, data$tree$edge[fit$shift.configuration, 2])
  clades <- vapply(below, function(tips) paste(data$tree$tip.label[tips], collapse = " "), "")
  writeLines(clades, paste0(each, ".txt"))
}"""


def datasets(truth):
    """A spread of the data sets of the main study."""
    if truth in NULLS:
        every = ((tree, y, []) for tree, y in ours.null_traits(truth, "pure birth", 128))
    elif truth == "one shift":
        every = ((tree, y, [stem]) for tree, y, stem in ours.shifted_traits("pure birth", 128, 4, 0))
    else:
        every = ours.crowded_traits(6, 4)
    return list(islice(every, 0, REPLICATES * EVERY, EVERY))


def clades_of_l1ou(data):
    with tempfile.TemporaryDirectory() as folder:
        for number, (tree, y, _) in enumerate(data):
            Path(folder, f"{number}.nwk").write_text(tree.to_newick())
            y.to_csv(Path(folder, f"{number}.csv"))
        Path(folder, "job.R").write_text(JOB % len(data))
        subprocess.run(["Rscript", "job.R"], cwd=folder, capture_output=True, check=True)
        texts = [Path(folder, f"{number}.txt").read_text() for number in range(len(data))]
    return [[line.split() for line in text.splitlines()] for text in texts]


def cell(truth):
    data = datasets(truth)
    own = [ours.scores(tree, stems, ours.our_clades(tree, y)) for tree, y, stems in data]
    other = [
        ours.scores(tree, stems, found)
        for (tree, _, stems), found in zip(data, clades_of_l1ou(data), strict=True)
    ]
    return (
        {"truth": truth}
        | percent(own, ours.SCORES)
        | percent(other, [f"l1ou: {name}" for name in ours.SCORES])
    )


def main():
    if r_has("l1ou"):
        cells = [(truth,) for truth in [*NULLS, "one shift", "six shifts"]]
        save("optimum_shifts_l1ou", in_parallel(cell, cells).set_index("truth"))
