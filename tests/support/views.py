"""Reads a whole log as one agent."""

from folkmoot.domain.agent_view import AgentView


def log_as(events, agent):
    """Return what `agent` may know of a log."""
    view = AgentView([agent])
    return [seen for event in events if (seen := view.see(event))]
