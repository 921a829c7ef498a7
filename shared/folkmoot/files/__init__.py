"""Readers for the files that people bring: scenarios, personas, networks and plain text."""
