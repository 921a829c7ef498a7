"""Each endpoint's address, key and model, and what to tell the user when a call to it fails."""

import base64
import re
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import SecretStr

from folkmoot.domain.base import Json
from folkmoot.llm.faults import CallError
from folkmoot.llm.json_extraction import encodable
from folkmoot.llm.types import ModelUnavailableError
from folkmoot.settings import Settings, read_variable, unset_variable

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_MODEL = "gpt-5.4-mini"

_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_ONE_REQUEST = {
    "filtered": "blocked this request with its content filter",
    "output_limit": "reached the token limit before the reply began",
    "generation": "rejected what its model wrote",
    "interrupted": "broke off the reply",
    "too_large": "sent a reply that is too large to read",
}


@dataclass(frozen=True, slots=True)
class EndpointConfig:
    """A model at an endpoint, with the names of the settings that chose them."""

    base_url: str = field(repr=False)
    api_key: str = field(repr=False)
    model: str
    timeout: float
    local: bool = False
    foreign: bool = False
    """Not the default endpoint, so nothing from the OPENAI_ variables may go there."""
    concurrency: int | None = None
    requests_per_minute: int | None = None
    tokens_per_minute: int | None = None
    extra_body: Json = field(default_factory=dict)
    url_setting: str = "OPENAI_BASE_URL"
    key_setting: str = "OPENAI_API_KEY"
    model_setting: str = "FOLKMOOT_MODEL"

    @property
    def address(self) -> str:
        """The base URL without its user, password and query."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")

    @property
    def basic_auth(self) -> str:
        """The user and password in the base URL, if it has them, encoded for an HTTP header."""
        url = urlsplit(self.base_url)
        user, password = unquote(url.username or ""), unquote(url.password or "")
        return base64.b64encode(f"{user}:{password}".encode()).decode() if user or password else ""

    @property
    def provider(self) -> str:
        """The provider's name in traces."""
        if self.local:
            return "llama.cpp"
        host = urlsplit(self.base_url).hostname or ""
        return "openai" if host == "api.openai.com" else host

    def quote(self, said: str) -> str:
        """Return an endpoint's words as one short printable line, with no secret in it."""
        url = urlsplit(self.base_url)
        password = url.password or url.username or ""
        secrets = [self.api_key, password, unquote(password), url.query, self.basic_auth]
        secrets += [value for _, value in parse_qsl(url.query) if len(value) > 11]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            # A placeholder key such as "x" must not blank out letters inside words.
            edge = r"\b" if len(secret) < 6 and secret.isalnum() else ""
            said = re.sub(edge + re.escape(secret) + edge, "***", said)
        return encodable(_UNPRINTABLE.sub(" ", said[:400])).strip(" .")

    def explain(self, error: CallError) -> str:
        """Return the cause of a failure and the setting that would put it right."""
        cause, fix = self._cause_and_fix(error)
        if not self.local:
            return f"The endpoint {self.address} {cause} ({self.evidence(error)}). {fix}"
        fix = "Resume to try again, or run `folkmoot doctor`."
        if error.kind == "overflow":
            fix = "Shorten it, or set OPENAI_BASE_URL to a model with a longer context."
        return f"The local model {cause} ({self.evidence(error)}). {fix}"

    def _cause_and_fix(self, error: CallError) -> tuple[str, str]:
        url, key, model = self.url_setting, self.key_setting, self.model_setting
        match error.kind:
            case "key":
                cause = "refused the key" if self.api_key else "needs a key"
                fix = f"Set {key} to a key that may use it."
            case "quota":
                cause = "says that the quota is spent"
                fix = f"Add credit, or set {key} to another key."
            case "missing":
                cause = (
                    f"does not have the model {self.model!r}" if self.model else "has no such path"
                )
                fix = f"Check {model}, and {url} (it usually ends in /v1)."
            case "busy":
                cause = "keeps limiting the rate"
                fix = "Wait, or lower FOLKMOOT_CONCURRENCY or set requests_per_minute."
            case "outage":
                cause = "keeps failing" if error.status else "does not answer"
                fix = f"Check that the server is up, and {url}."
            case "overflow":
                cause = "finds the input too long"
                fix = f"Shorten it, or set {model} to a model with a longer context."
            case "interrupted":
                cause = "keeps breaking off its replies"
                fix = f"Wait, or set {model} to another model."
            case "too_large":
                cause = _ONE_REQUEST["too_large"]
                fix = f"Check {url} and {model}."
            case _:
                cause = "refused the request"
                fix = (
                    f"Check {model} and {url}. A parameter that the endpoint needs goes in a "
                    "profile's extra_body."
                )
        return cause, fix

    def describe(self, error: CallError) -> str:
        """Return why one request failed, where no setting is to blame."""
        cause = _ONE_REQUEST.get(error.kind, "refused this request")
        return f"The endpoint {cause} ({self.evidence(error)})."

    def evidence(self, error: CallError) -> str:
        """Return a failure's status and the endpoint's own words, as they may be shown."""
        status = f"HTTP {error.status}" if error.status else ""
        return ": ".join(filter(None, [status, self.quote(error.detail)]))


def default_config(settings: Settings) -> EndpointConfig:
    """Return the default model. The local one has no address until it has started."""
    if settings.uses_local_model:
        # One slot, shared with other commands, on a CPU that may be busy.
        return EndpointConfig(
            "", "", "", max(settings.model_timeout, 900), local=True, concurrency=1
        )
    config = _checked(_default_server(settings))
    fallback = OPENAI_MODEL if config.provider == "openai" else ""
    return replace(config, model=settings.model or fallback)


def embedding_config(settings: Settings) -> EndpointConfig:
    """Return the embedding model at the default endpoint."""
    if settings.uses_local_model or not settings.embedding_model:
        raise ModelUnavailableError(
            "Embedding at an endpoint needs FOLKMOOT_EMBEDDING_MODEL, and OPENAI_BASE_URL or "
            "OPENAI_API_KEY. Set both, or neither for the local embeddings."
        )
    model, setting = settings.embedding_model, "FOLKMOOT_EMBEDDING_MODEL"
    return replace(default_config(settings), model=model, model_setting=setting)


def moderation_config(settings: Settings) -> EndpointConfig:
    """Return the moderation service of the default endpoint."""
    if settings.uses_local_model:
        raise ModelUnavailableError(
            "FOLKMOOT_MODERATION needs an endpoint that moderates, and the local model does not. "
            "Set OPENAI_API_KEY or OPENAI_BASE_URL, or use FOLKMOOT_BLOCKLIST instead."
        )
    return replace(
        default_config(settings),
        model="",
        model_setting="that it offers /moderations for FOLKMOOT_MODERATION",
        requests_per_minute=None,
        tokens_per_minute=None,
    )


def profile_config(settings: Settings, name: str) -> EndpointConfig:
    """Return the model of a named profile."""
    if (profile := settings.profiles.get(name)) is None:
        known = ", ".join(settings.profiles)
        raise ModelUnavailableError(
            f"There is no model profile {name[:80]!r}. "
            f"{f'The profiles are: {known}.' if known else 'None is defined.'} "
            f'Define it in folkmoot.toml: [profiles.{name[:80]}] and, below that, model = "NAME".'
        )
    place = f"profiles.{name}"
    config = _default_server(settings)
    if profile.base_url:
        if profile.base_url.strip().rstrip("/") != config.base_url.rstrip("/"):
            config = EndpointConfig(profile.base_url.strip(), "", "", config.timeout, foreign=True)
            config = replace(config, key_setting=f"{place}.api_key_env")
        config = replace(config, url_setting=f"{place}.base_url")
    if profile.api_key:
        config = replace(config, api_key=_reveal(profile.api_key), key_setting=f"{place}.api_key")
    elif profile.api_key_env:
        key = _key_from_variable(profile.api_key_env, place)
        config = replace(config, api_key=key, key_setting=profile.api_key_env)
    elif settings.uses_local_model and not profile.base_url:
        raise ModelUnavailableError(
            f"The profile {name!r} names the model {profile.model!r}, but no endpoint is set. "
            f"Set {place}.base_url in folkmoot.toml, or OPENAI_BASE_URL or OPENAI_API_KEY."
        )
    return replace(
        _checked(config),
        model=profile.model,
        model_setting=f"{place}.model",
        concurrency=profile.concurrency,
        requests_per_minute=profile.requests_per_minute or config.requests_per_minute,
        tokens_per_minute=profile.tokens_per_minute or config.tokens_per_minute,
        extra_body=profile.extra_body,
    )


def _default_server(settings: Settings) -> EndpointConfig:
    return EndpointConfig(
        (settings.base_url or OPENAI_URL).strip(),
        _reveal(settings.api_key),
        "",
        settings.model_timeout,
        requests_per_minute=settings.requests_per_minute,
        tokens_per_minute=settings.tokens_per_minute,
    )


def _reveal(key: SecretStr | None) -> str:
    return key.get_secret_value().strip() if key else ""


def _key_from_variable(name: str, place: str) -> str:
    if key := read_variable(name):
        return key
    raise ModelUnavailableError(unset_variable(name, f"{place}.api_key_env"))


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_server = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    # An @ after the host is the end of a password that was not percent-encoded.
    return has_server and "@" not in url.path + url.fragment and not _UNPRINTABLE.search(text)


def _checked(config: EndpointConfig) -> EndpointConfig:
    if not _is_web_address(config.base_url):
        raise ModelUnavailableError(
            f"{config.url_setting} is not a web address. Write it like http://localhost:11434/v1, "
            "with any special characters of a password percent-encoded."
        )
    if not (config.api_key.isascii() and config.api_key.isprintable()):
        raise ModelUnavailableError(
            f"{config.key_setting} holds characters that no key has. Copy the key again."
        )
    return config
