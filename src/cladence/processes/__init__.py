"""Which process shaped a trait: single models, their comparison, and shifts of the optimum."""
