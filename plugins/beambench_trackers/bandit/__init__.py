"""A tracker that chooses among other trackers, slot by slot."""
