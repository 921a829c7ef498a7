"""Studies: a grid of conditions and seeds, its statistics, and reports."""
