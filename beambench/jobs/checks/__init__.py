"""`beambench check`: runs an algorithm on small made-up problems, to find faults before they reach a paper."""
