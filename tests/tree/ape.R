# Writes ape.json, the numbers that test_edits.py compares with. Run it in this folder.
library(ape)
set.seed(1)
cases <- lapply(c(8, 15, 30), function(n) {
  tree <- unroot(rtree(n))
  tree$edge.length <- round(tree$edge.length, 4) + 0.01
  tree$node.label <- c("", sample(10:99, tree$Nnode - 1))
  clades <- Filter(function(tips) length(tips) < n / 2, prop.part(tree))
  outgroup <- tree$tip.label[clades[[length(clades)]]]
  dropped <- sample(tree$tip.label, 3)
  rooted <- root(tree, outgroup, resolve.root = TRUE, edgelabel = TRUE)
  write <- function(each) write.tree(each, digits = 15)
  list(
    tree = write(tree), outgroup = I(outgroup), dropped = dropped, root = write(rooted),
    midpoint_root = write(phytools::midpoint_root(tree)), drop.tip = write(drop.tip(tree, dropped)),
    compute.brlen = write(compute.brlen(di2multi(tree, 0.2))), polytomies = write(di2multi(tree, 0.2))
  )
})
jsonlite::write_json(cases, "ape.json", auto_unbox = TRUE, pretty = TRUE)
