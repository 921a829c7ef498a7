"""The user's cache: what can be fetched again, shared by every FOLKMOOT_HOME."""

from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the folder for downloaded models and programs. It may not exist yet."""
    return platformdirs.user_cache_path("folkmoot")
