"""All that is checked before a study pays for anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

from folkmoot.deployment.deployment import Deployment, new_run_id
from folkmoot.domain.deployed import DeployedScenario
from folkmoot.domain.scenario import Budget
from folkmoot.domain.seeds import MAX_SEED
from folkmoot.domain.validation import accept_scenario, parse_scenario
from folkmoot.errors import InputError
from folkmoot.llm.types import ModelUnavailableError
from folkmoot.loading.scenarios import Source
from folkmoot.studies.estimate import Estimate, estimate
from folkmoot.studies.folder import Folder, Manifest
from folkmoot.studies.grid import Condition, Vary, in_condition, load_grid, read_factors
from folkmoot.studies.variants import Variant, standard_variants
from folkmoot.version import VERSION

MAX_RUNS = 100_000

_REPEAT = 5
_FIRST_SEED = 1


@dataclass(frozen=True, slots=True)
class Plan:
    """What a user asks of a study, beside its folder and its budget."""

    source: Source | DeployedScenario
    assignments: Sequence[str] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    vary: Vary = ()
    seed: int | None = None
    repeat: int | None = None
    audit: bool = False
    also: Vary = ()
    """Further changes that should not matter, such as wordings and models. They imply `audit`."""
    primary: Sequence[str] = ()


class Design(NamedTuple):
    """A study's conditions and the variants of its audit, all checked."""

    conditions: tuple[Condition, ...]
    variants: tuple[Variant, ...]
    seed: int | None
    """The scenario's own."""
    left_out: tuple[str, ...]
    """A sentence for each change of the audit under which the scenario is not valid."""


def check_design(plan: Plan) -> Design:
    factors, also = read_factors(plan.vary), read_factors(plan.also)
    grid = list(load_grid(plan.source, plan.assignments, plan.overrides, factors))
    conditions = tuple(condition for condition, _ in grid)
    variants, left_out = [], []
    for path, values in also.items():
        if path in factors:
            raise InputError(f"{path} is varied already, so it cannot be in --also too.")
        for value in values:
            changed = factors | {path: [value]}
            found = load_grid(plan.source, plan.assignments, plan.overrides, changed)
            scenarios = tuple(condition.scenario for condition, _ in found)
            variants.append(Variant(name=f"{path}={value.text}", scenarios=scenarios))
    documents = [condition.scenario for condition in conditions]
    for variant in standard_variants(documents) if plan.audit or also else ():
        try:
            for document in variant.scenarios:
                accept_scenario(document)
            variants.append(variant)
        except InputError as error:
            left_out.append(f"The audit goes without {variant.name!r}, which is not valid: {error}")
    return Design(conditions, tuple(variants), grid[0][1].scenario.seed, tuple(left_out))


def manifest_for(folder: Folder, plan: Plan, design: Design, budget: Budget) -> Manifest:
    """Return the manifest to go on with. What the command leaves out stays as the folder has it."""
    old = folder.manifest()
    base = old or Manifest(
        id=new_run_id(), version=VERSION, seed=_FIRST_SEED, repeat=0, conditions=()
    )
    variants = {variant.name: variant for variant in (*base.audit, *design.variants)}
    limits = base.budget.model_dump() | budget.model_dump(exclude_none=True)
    new = Manifest(
        id=base.id,
        version=base.version,
        seed=next(seed for seed in (plan.seed, design.seed, base.seed) if seed is not None),
        repeat=max(plan.repeat or 0, base.repeat) or _REPEAT,
        budget=Budget(**limits),
        conditions=design.conditions,
        audit=tuple(variants.values()),
        primary=tuple(plan.primary or base.primary),
    )
    if old and (difference := old.difference(new)):
        raise InputError(
            f"{folder.path} holds another study: {difference}. "
            "Give another --out, or run that study as it was."
        )
    if (runs := new.repeat * len(new.documents)) > MAX_RUNS:
        raise InputError(f"That is {runs:,} runs. Lower --repeat: the limit is {MAX_RUNS:,}.")
    if new.seed + new.repeat - 1 > MAX_SEED:
        raise InputError(f"The last seed would be above {MAX_SEED}. Lower --seed.")
    return new


def check_setup(deployment: Deployment, manifest: Manifest) -> list[Estimate | None]:
    """Check each condition's plugins and models, and estimate a run of it.

    Services elsewhere have their own settings, so what this process lacks is then no fault.
    """
    found: list[Estimate | None] = []
    for document, condition in zip(manifest.documents, cycle(manifest.conditions)):
        scenario = parse_scenario(document)
        try:
            deployment.check_plugins(scenario)
            found.append(estimate(scenario, deployment.settings))
        except (InputError, ModelUnavailableError) as error:
            if deployment.embedded:
                raise in_condition(condition.values, error) from None
            found.append(None)
    return found
