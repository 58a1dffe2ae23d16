"""One file for each plot. They draw what the tables hold, and return a matplotlib Figure."""
