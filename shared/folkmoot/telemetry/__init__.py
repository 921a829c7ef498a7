"""Traces, and the names that they use."""
