"""The base of what the API takes and gives."""

from pydantic import ConfigDict

from folkmoot.domain.base import Frozen

MAX_SEQ = 10**15
"""The highest number of an event that a request may name."""


class Shape(Frozen):
    """A request's or a response's body. Its schema is built at once, as FastAPI needs."""

    model_config = ConfigDict(defer_build=False)
