"""The certificates that connections to models and bots trust."""

import os
import ssl
from functools import cache

import httpx2


def tls_context() -> ssl.SSLContext:
    """Return a shared context. Loading one takes some 50 ms, and a bot has a client a call."""
    return _loaded(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _loaded(file: str | None, folder: str | None) -> ssl.SSLContext:
    """httpx2 reads both variables itself. They are arguments so that a change is heeded."""
    return httpx2.create_ssl_context()
