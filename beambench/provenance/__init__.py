"""Where a run's numbers come from. Versions decide what may be compared; all that it used, what may be reused."""
