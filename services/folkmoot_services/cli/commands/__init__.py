"""The commands. Each module has `register(app)`, and an `ORDER` for its place in the help."""
