"""Shows results: in the terminal, as markdown, LaTeX and CSV, and as figures."""
