"""The base of what the API takes and gives."""

from pydantic import ConfigDict

from folkmoot.domain.base import Frozen


class Shape(Frozen):
    """Built at once, as FastAPI warns of a request body whose schema is deferred."""

    model_config = ConfigDict(defer_build=False)
