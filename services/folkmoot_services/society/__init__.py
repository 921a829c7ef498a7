"""The society service."""
