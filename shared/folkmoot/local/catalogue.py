"""Which local model the settings mean, and where its file is. Nothing here downloads."""

import importlib.util
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from folkmoot.errors import InputError, UnavailableError
from folkmoot.local.cache import cache_folder

DEFAULT_SIZE = "1.7b"
INSTALL_EXTRA = (
    "The local model needs the `local` extra. Install Folkmoot as `folkmoot[local]`, "
    "or set OPENAI_BASE_URL or OPENAI_API_KEY to use another model."
)


@dataclass(frozen=True)
class Release:
    """A size of SmolLM2: its publisher's GGUF file, if any, and what to convert to otherwise."""

    name: str
    gguf: str | None
    quantisation: str

    @property
    def repository(self) -> str:
        return f"HuggingFaceTB/{self.name}"


RELEASES = {
    "135m": Release("SmolLM2-135M-Instruct", None, "Q8_0"),
    "360m": Release("SmolLM2-360M-Instruct", "smollm2-360m-instruct-q8_0.gguf", "Q8_0"),
    "1.7b": Release("SmolLM2-1.7B-Instruct", "smollm2-1.7b-instruct-q4_k_m.gguf", "Q4_0"),
}


@dataclass(frozen=True)
class ModelFile:
    """A GGUF file: the user's own, or the place in the cache for a `release`."""

    name: str
    path: Path
    release: Release | None = None

    @property
    def present(self) -> bool:
        return self.path.is_file()

    def check(self) -> None:
        """Refuse a file of the user's that is missing or is not GGUF."""
        if self.release:
            return
        fix = f"Set FOLKMOOT_LOCAL_MODEL to a GGUF file or to one of: {', '.join(RELEASES)}."
        try:
            if not self.present:
                raise InputError(f"There is no model file {self.path}. {fix}")
            with self.path.open("rb") as file:
                magic = file.read(4)
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}. {fix}") from None
        if magic != b"GGUF":
            raise InputError(f"{self.path} is not a GGUF file. {fix}")


def find_model(choice: str | None) -> ModelFile:
    """Resolve a value of FOLKMOOT_LOCAL_MODEL, whether or not the file is there."""
    choice = (choice or DEFAULT_SIZE).strip()
    for size, release in RELEASES.items():
        if choice.lower() in (size, release.name.lower()):
            folder = cache_folder() / "models"
            return ModelFile(release.name, folder / f"{release.name}.gguf", release)
    path = Path(choice)
    with suppress(RuntimeError):
        path = path.expanduser()
    return ModelFile(path.name.removesuffix(".gguf"), path.absolute())


def has_extra() -> bool:
    """Whether the packages that fetch and serve a model are installed."""
    return all(map(importlib.util.find_spec, ("xllamacpp", "gguf", "huggingface_hub")))


def require_extra() -> None:
    if not has_extra():
        raise UnavailableError(INSTALL_EXTRA)
