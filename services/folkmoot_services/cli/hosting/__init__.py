"""Keeps services running: in this process for `serve`, and in supervised ones for `up`."""
