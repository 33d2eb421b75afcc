"""Discrete traits: their history, and whether two of them evolve together."""
