"""Scenarios, events and messages: pure data and rules, with no I/O."""
