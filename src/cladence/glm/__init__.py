"""Logistic and Poisson regression on a phylogeny. docs/pglm.md gives the method."""
