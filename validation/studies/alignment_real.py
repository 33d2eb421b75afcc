"""Trees from the alignments that ape and phangorn ship, beside the trees that they give. Needs R."""

import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.support import r_has
from cladence import infer_tree, read_tree
from validation.sequence_simulators import splits
from validation.support import at_least, at_most, between, save

R_TREES = """
suppressMessages(library(phangorn)); data(woodmouse); data(Laurasiatherian)
sets <- list(woodmouse = woodmouse, Laurasiatherian = as.DNAbin(Laurasiatherian))
for (name in names(sets)) {
  x <- sets[[name]]
  write.FASTA(x, paste0(name, ".fasta"))
  joined <- nj(dist.dna(x, "JC69", pairwise.deletion = TRUE))
  joined$edge.length <- pmax(joined$edge.length, 0)
  write.tree(joined, paste0(name, ".nj"), digits = 15)
  fit <- optim.pml(pml(joined, phyDat(x), k = 4), model = "GTR", optGamma = TRUE, optNni = TRUE,
                   control = pml.control(trace = 0))
  write.tree(fit$tree, paste0(name, ".ml"))
  finer <- optim.pml(update(fit, k = 12), model = "GTR", optGamma = TRUE, control = pml.control(trace = 0))
  write.tree(finer$tree, paste0(name, ".finer"))
}
"""

LIKE_APE = "distance == 'jukes-cantor'"
MARKS = [
    at_most("alignment_real", "splits - `shared with ape`", 0, where=LIKE_APE),
    between("alignment_real", "length over ape", 0.999, 1.001, where=LIKE_APE),
    between("alignment_real", "length over likelihood", 0.8, 1.25, where="distance == 'default'"),
    # What neighbour joining reaches: 11 of 12 splits, and 35 of 44.
    *(
        at_least(
            "alignment_real",
            "shared with likelihood",
            count,
            where=f"data == '{name}' and distance in ['default', 'corrected']",
        )
        for name, count in (("woodmouse", 11), ("Laurasiatherian", 35))
    ),
]


def compare(folder, name):
    theirs, likeliest, finer = (read_tree(folder / f"{name}.{kind}") for kind in ("nj", "ml", "finer"))
    for distance in "default", "corrected", "jukes-cantor", "shared-path", "printed-product":
        options = {"bootstrap": 200} if distance == "default" else {"distance": distance, "method": "nj"}
        ours = infer_tree(folder / f"{name}.fasta", workers=1, **options)
        differing, everyone = splits(ours) - splits(likeliest), frozenset(ours.tip_names)
        supports = {
            min(clade, everyone - clade, key=len): int(label)
            for node, label in enumerate(ours.labels)
            if label.isdigit() and {clade := frozenset(ours.clade(node)), everyone - clade} & differing
        }
        yield {
            "data": name,
            "distance": distance,
            "splits": len(splits(ours)),
            "shared with ape": len(splits(ours) & splits(theirs)),
            "shared with likelihood": len(splits(ours) & splits(likeliest)),
            "length over ape": ours.lengths.sum() / theirs.lengths.sum(),
            "length over likelihood": ours.lengths.sum() / likeliest.lengths.sum(),
            "length over likelihood, 12 classes": ours.lengths.sum() / finer.lengths.sum(),
            "not in likelihood (support)": "; ".join(
                f"{' '.join(sorted(side))} ({value})" for side, value in supports.items()
            ),
        }


def main():
    if not r_has("phangorn"):
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trees.R").write_text(R_TREES)
        subprocess.run(["Rscript", "trees.R"], cwd=folder, check=True)
        rows = [row for name in ("woodmouse", "Laurasiatherian") for row in compare(Path(folder), name)]
    save("alignment_real", pd.DataFrame(rows).set_index(["data", "distance"]))
