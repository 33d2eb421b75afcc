"""Many traits at once, with gaps: their covariances, missing cells, components and tests."""
