"""`beambench reproduce`. Each paper is a package: its runs, the text of its page, and what fills that text in."""

NAMES = ("dl_hbf", "adaptive")
