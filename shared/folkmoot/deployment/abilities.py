"""What a scenario needs of the running services, set against what they say they have."""

from collections.abc import Collection, Iterator, Sequence

from folkmoot.bus.hosts import HostInfo
from folkmoot.domain.parts import written_parts
from folkmoot.domain.scenario import Scenario
from folkmoot.errors import suggest
from folkmoot.llm.chance import CHANCE
from folkmoot.settings import Profile, Settings

_RUN_BY = {"tool": "agent", "mcp": "agent", "step": "agent", "phase": "society"}
_NEVER_CALLED = "http://services.invalid"


def unknown_to(hosts: Sequence[HostInfo], scenario: Scenario) -> list[str]:
    """Return a sentence for each plugin or profile that a process which needs it lacks."""
    sentences = *_unknown_plugins(hosts, scenario), *_unknown_profiles(hosts, scenario)
    return list(dict.fromkeys(sentences))


def _unknown_plugins(hosts: Sequence[HostInfo], scenario: Scenario) -> Iterator[str]:
    for call in scenario.plugin_calls():
        # The dialogue service refuses a scenario whose plugins it does not have.
        for service in (_RUN_BY[call.kind], "dialogue"):
            offered = (host.plugins for host in hosts if service in host.services)
            wanted = f"{call.kind} {call.name}"
            if any(plugins is not None and wanted not in plugins for plugins in offered):
                noun, fix = str(call.kind), "Load its plugin with FOLKMOOT_PLUGINS"
                if call.kind == "mcp":
                    noun, fix = "MCP server", "Add it to the folkmoot.toml"
                yield (
                    f"The running {service} service has no {noun} {call.name!r}. "
                    f"{fix} where the services run."
                )
                break


def _unknown_profiles(hosts: Sequence[HostInfo], scenario: Scenario) -> Iterator[str]:
    for name in _profiles_of(scenario):
        for host in hosts:
            if "agent" in host.services and host.profiles is not None and name not in host.profiles:
                yield (
                    f"The running agent service has no model profile {name!r}. "
                    f"{suggest(name, host.profiles)} Profiles are in the services' folkmoot.toml."
                )


def _profiles_of(scenario: Scenario) -> list[str]:
    parts = [*scenario.entries, *(part for _, part in written_parts(scenario))]
    named = (getattr(part, "model", None) for part in parts)
    return [name for name in dict.fromkeys(named) if isinstance(name, str) and name != CHANCE]


def plugins_of(hosts: Sequence[HostInfo]) -> set[str]:
    """Return the plugins that are loaded in any of the processes."""
    return {plugin for host in hosts for plugin in host.plugins or ()}


def side_effects(scenario: Scenario, loaded: Collection[str]) -> list[str]:
    """Name the scenario's tools that are marked `once`, and its MCP servers, which may have any."""
    named = (
        f"any that the MCP server {call.name} has" if call.kind == "mcp" else call.name
        for call in scenario.plugin_calls()
        if call.kind == "mcp" or (call.kind == "tool" and f"once {call.name}" in loaded)
    )
    return list(dict.fromkeys(named))


def with_profiles_of(hosts: Sequence[HostInfo], settings: Settings) -> Settings:
    """Add the profiles that only the services have, as far as an estimate needs them."""
    theirs = {
        name: Profile(model=about["model"], small=about["small"], base_url=_NEVER_CALLED)
        for host in hosts
        for name, about in (host.profiles or {}).items()
    }
    return settings.model_copy(update={"profiles": theirs | settings.profiles})
