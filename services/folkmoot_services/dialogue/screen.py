"""The operator's screen, which every owner of runs shares."""

from folkmoot.screen import Screen

__all__ = ["Screen"]
