"""Logistic and Poisson regression on a phylogeny. docs/methods/categories.md gives the method."""
