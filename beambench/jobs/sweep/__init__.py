"""Many jobs from one command. A launcher calls a supervisor, which imports no torch; its keeper forks the workers."""
