"""Results in, as results.json holds them; charts and HTML out. Nothing here computes a statistic."""
