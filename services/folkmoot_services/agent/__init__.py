"""The agent worker: it turns a request into a typed proposal, and keeps no state."""
