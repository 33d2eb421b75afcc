# Run in this folder: Rscript ape.R
x <- ape::read.dna("ape.fasta", "fasta")
distance <- function(model) ape::dist.dna(x, model, pairwise.deletion = TRUE)
jc <- distance("JC69")
newick <- function(tree) sprintf('"%s"', ape::write.tree(tree, digits = 15))
numbers <- function(d) sprintf("[%s]", paste(sprintf("%.15g", d), collapse = ", "))
# phangorn would make use of ambiguity codes, which cladence counts as missing.
bases <- as.character(x)
bases[!bases %in% c("a", "c", "g", "t")] <- "n"
likeliest <- phangorn::optim.pml(
  phangorn::pml(ape::nj(jc), phangorn::phyDat(bases), k = 4),
  model = "GTR", optGamma = TRUE, optBf = FALSE, optNni = TRUE, control = phangorn::pml.control(trace = 0)
)
fields <- c(
  p = numbers(distance("raw")), "jukes-cantor" = numbers(jc), nj = newick(ape::nj(jc)),
  midpoint = newick(phangorn::midpoint(ape::nj(jc))), upgma = newick(phangorn::upgma(jc)),
  likelihood = newick(likeliest$tree)
)
writeLines(c("{", paste(sprintf('"%s": %s', names(fields), fields), collapse = ",\n"), "}"), "ape.json")
