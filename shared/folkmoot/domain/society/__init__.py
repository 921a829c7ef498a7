"""Societies: their scenario, phases and networks."""
