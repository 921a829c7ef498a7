"""The operator's settings: the environment, then `.env`, then a TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from dotenv import dotenv_values
from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from folkmoot.domain.base import Frozen, Json, Seconds, Texts
from folkmoot.errors import InputError, suggest

_WebAddress = Annotated[str, Field(pattern=r"^https?://\S+$")]
_EntryName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


class Price(Frozen):
    """What a million tokens cost, in the operator's currency."""

    input: float = Field(0, ge=0)
    output: float = Field(0, ge=0)


class Profile(Frozen):
    """A model that scenarios refer to by name: at `base_url`, or else the default endpoint."""

    model: str
    base_url: str | None = None
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    small: bool = False
    concurrency: int | None = Field(None, ge=1)
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    extra_body: Json = Field(default_factory=dict)


class External(Frozen):
    """Another program that speaks for agents."""

    description: str = ""
    protocol: Literal["openai", "a2a"] | None = None
    """With `url`, Folkmoot calls the program. Without, the program reads its stream."""
    url: _WebAddress | None = None
    model: str | None = None
    api_key_env: str | None = None
    timeout: Seconds = 50

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if (self.protocol is None) != (self.url is None):
            raise ValueError('Give both `url` and `protocol`, which is "openai" or "a2a".')
        return self


class McpServer(Frozen):
    """An MCP server whose tools scenarios may name: at `url`, or started by `command`."""

    url: _WebAddress | None = None
    api_key_env: str | None = None
    command: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """The variables that the command gets, beside those that any program needs."""
    timeout: Seconds = 30

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if (self.url is None) == (not self.command):
            raise ValueError('Give either `url`, or a `command` such as ["python", "server.py"].')
        return self


class ScopedToken(Frozen):
    """A bearer token that may do less than FOLKMOOT_TOKEN."""

    token_env: str
    """The variable that holds it."""
    scenarios: Texts = ()
    """The deployed scenarios that it may start."""
    speak_as: Texts = ()
    """The ids of the agents as whom it sees its runs, and speaks in them."""
    data: Texts = ("question",)
    """The keys of a scenario's `data` that it may set."""
    outcome: Texts = ()
    """The keys of a run's outcome that it sees."""


def read_dotenv() -> dict[str, str | None]:
    """Return the variables in `.env`, if there is such a file."""
    return dotenv_values(".env", encoding="utf-8-sig")


def read_variable(name: str) -> str:
    """Return a variable from the environment, or else from `.env`."""
    found = os.environ.get(name) or read_dotenv().get(name)
    return (found or "").strip()


def unset_variable(name: str, setting: str) -> str:
    """Say that the variable which a setting names is not set."""
    # People paste the secret itself here, so only what looks like a variable's name is repeated.
    shown = name if re.fullmatch(r"[A-Z][A-Z0-9_]*", name) else "a variable"
    return f"{setting} names {shown}, which is not set. Set it in the environment or .env."


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


class Settings(BaseSettings):
    """Each field is the variable `FOLKMOOT_<FIELD>`, or that key of `folkmoot.toml`."""

    model_config = SettingsConfigDict(
        env_prefix="FOLKMOOT_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        validate_by_name=True,
    )

    base_url: str | None = Field(None, validation_alias=AliasChoices("OPENAI_BASE_URL"))
    api_key: SecretStr | None = Field(None, validation_alias=AliasChoices("OPENAI_API_KEY"))
    model: str | None = None
    small: bool | None = None
    local_model: str | None = None
    embedding_model: str | None = None
    concurrency: int | None = Field(None, ge=1, le=10_000)
    processes: int | None = Field(None, ge=1, le=1000)
    model_timeout: Seconds = 120
    model_retries: int = Field(5, ge=0, le=100)
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    profiles: dict[str, Profile] = Field(default_factory=dict)
    prices: dict[str, Price] = Field(default_factory=dict)
    external: dict[str, External] = Field(default_factory=dict)
    mcp: dict[_EntryName, McpServer] = Field(default_factory=dict)

    redis_url: SecretStr | None = None
    namespace: str = Field("folkmoot", pattern=r"^[A-Za-z0-9_.-]{1,64}$")
    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("folkmoot"))
    lease_seconds: float = Field(15, ge=0.2, le=3600)
    retention: Seconds | None = None

    plugins: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)] = ()
    scenarios: Path | None = None
    blocklist: Path | None = None
    moderation: bool = False

    host: str = "127.0.0.1"
    port: int = Field(8700, ge=0, le=65535)
    token: SecretStr | None = None
    tokens: dict[_EntryName, ScopedToken] = Field(default_factory=dict)
    behind_loopback: bool = False
    health_port: int | None = Field(None, ge=0, le=65535)
    log_format: Literal["text", "json"] = "text"
    trace_url: str | None = None
    trace_prompts: bool = False

    @property
    def uses_local_model(self) -> bool:
        """Whether the default model is the one that Folkmoot starts by itself."""
        return self.base_url is None and self.api_key is None

    @property
    def needs_local_model(self) -> bool:
        """Whether to get the local model ready. With only profiles set, a first call does that."""
        has_other_models = any(profile.base_url for profile in self.profiles.values())
        return self.uses_local_model and (self.local_model is not None or not has_other_models)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, dotenv_settings, InitSettingsSource(cls, _read_toml())


def config_file() -> Path | None:
    """Return the TOML file in force: the one named, this folder's, or the user's."""
    if named := os.environ.get("FOLKMOOT_CONFIG"):
        return Path(named)
    folders = Path.cwd(), platformdirs.user_config_path("folkmoot")
    return next((path for f in folders if (path := f / "folkmoot.toml").is_file()), None)


def _first_unknown(values: Json) -> str | None:
    return next((name for name in values if name not in Settings.model_fields), None)


def _read_toml() -> Json:
    if (path := config_file()) is None:
        return {}
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    if (key := _first_unknown(values)) is not None:
        raise InputError(f"{path}: unknown setting {key!r}. {suggest(key, Settings.model_fields)}")
    return values


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. An error names the setting but never its value, which may be a secret."""
    if (name := _first_unknown(overrides)) is not None:
        raise InputError(f"There is no setting {name!r}. {suggest(name, Settings.model_fields)}")
    try:
        return Settings(**overrides)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        name = place if "." in place or place.isupper() else f"FOLKMOOT_{place.upper()}"
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"The setting {name} is wrong: {problem}") from None
    except SettingsError as error:
        raise InputError(f"{error}. Write it as JSON, or put it in folkmoot.toml.") from None
    except UnicodeDecodeError:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from None
