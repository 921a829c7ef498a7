"""What routes are handed: the link to the system, and the feed of events."""

from typing import Annotated

from fastapi import Depends, Request

from folkmoot.system import System
from folkmoot_services.gateway.feed import Feed


async def _system(request: Request) -> System:
    system: System = request.app.state.system
    return system


async def _feed(request: Request) -> Feed:
    feed: Feed = request.app.state.feed
    return feed


TheSystem = Annotated[System, Depends(_system)]
TheFeed = Annotated[Feed, Depends(_feed)]
