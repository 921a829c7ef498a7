"""Keeps services running, and drains them on a signal."""

import asyncio
import logging
from collections.abc import Sequence

from folkmoot.bus.node import Node
from folkmoot.claims import SERVING, Claim
from folkmoot.settings import Settings
from folkmoot.system import redis_url
from folkmoot_services.cli.session import STOP_SIGNALS

_GRACE = 25

log = logging.getLogger(__name__)


async def serve_until_stopped(settings: Settings, services: Sequence[str]) -> None:
    logging.basicConfig(level=logging.WARNING)
    logging.getLogger("folkmoot_services").setLevel(logging.INFO)
    stop = asyncio.Event()
    async with redis_url(settings) as url:
        if settings.redis_url is None:
            Claim(settings.home, settings.namespace, SERVING).take()
        node = Node(settings, url)
        node.mount(services)
        await node.start()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        log.info("Serving %s.", ", ".join(services))
        await stop.wait()
        await node.stop(_GRACE)
