"""A `datasets` builder for each benchmark. `load_benchmark` runs them by name."""
