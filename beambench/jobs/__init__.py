"""Runs one algorithm on one task and dataset: fit, score, store. `sweep` runs many."""
