"""A comparison for other programs: a pipeline's gate, its reports, and tidy tables."""
