"""Stored runs as data: copied, branched, replayed and turned into tables."""
