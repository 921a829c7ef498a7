"""What a scenario says about memory, and how a request asks for memories."""

from pydantic import Field

from folkmoot.domain.base import Frozen, Text


class Document(Frozen):
    """A background text that agents can retrieve from."""

    name: Text
    text: Text


class Experience(Frozen):
    """Something that `agents` said, heard or thought. With None, everyone heard it."""

    agents: tuple[str, ...] | None
    source: str
    target: str = ""
    action: str
    content: str
    importance: float = 0.5


class Retrieval(Frozen):
    """How memories are picked for a prompt."""

    top: int = Field(5, ge=0, le=100)
    """How many. With 0, memory is not consulted."""
    background: int = Field(2, ge=0, le=100)
    """How many passages of the background documents come with them."""
    recency: float = Field(0.1, ge=0, le=10)
    """What the newest memory gains on the oldest, in standard deviations of relevance."""
    importance: float = Field(0.1, ge=0, le=10)
    """What a memory of importance 1 gains on one of importance 0, in the same unit."""

    def of_passages(self) -> "Retrieval":
        return Retrieval(top=self.background, recency=0, importance=0)


class Recall(Frozen):
    """Asks for what `agent` remembered when the log of `run` was `upto` events long."""

    run: str
    upto: int
    agent: str
    query: str
    since: int | None = None
    """For reflection: not the best matches, but what was formed after this many events."""
    retrieval: Retrieval = Retrieval()
