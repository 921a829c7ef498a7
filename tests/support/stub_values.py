"""Random values that are valid under a JSON schema, for the stub model.

Not handled: pattern, allOf, multipleOf and most formats.
"""

import math

WORDS = """we can offer price volume discount delivery terms contract budget quarter units agree
propose margin payment warranty review the a with for if would need lower higher before after
order schedule risk cost approve counter invoice support annual fixed garden choir library
evening neighbours coffee river market winter workshop bicycle kitchen letters harbour music
quiet crowded early perhaps often rarely because although walk build share learn visit repair
""".split()  # noqa: SIM905
FORMATS = {"date": "2025-01-01", "date-time": "2025-01-01T00:00:00Z", "email": "a@example.com"}
MAX_DEPTH = 6  # below this depth, recursive schemas take their smallest form


def prose(rng, words=40):
    return " ".join(rng.choices(WORDS, k=words)).capitalize() + "."


def number(schema, rng, integer):
    lows = [schema[k] for k in ("minimum", "exclusiveMinimum") if k in schema]
    highs = [schema[k] for k in ("maximum", "exclusiveMaximum") if k in schema]
    low = max(lows) if lows else min([100, *highs]) - 100
    high = min(highs) if highs else low + 100
    if not integer:
        return low + (high - low) * rng.uniform(0.05, 0.95)
    return rng.randint(
        math.ceil(low) + (math.ceil(low) == schema.get("exclusiveMinimum")),
        math.floor(high) - (math.floor(high) == schema.get("exclusiveMaximum")),
    )


def instance(schema, root, rng, depth=0):
    """Return a value that is valid under `schema`; `root` resolves local $refs."""
    if isinstance(schema, bool):
        return None
    if "$ref" in schema:
        target = root
        for part in schema["$ref"].split("/")[1:]:
            target = target[part]
        return instance(target, root, rng, depth)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return rng.choice(schema["enum"])
    deep = depth >= MAX_DEPTH
    if options := schema.get("anyOf") or schema.get("oneOf"):
        if deep and any(o.get("type") == "null" for o in options):
            return None
        return instance(rng.choice(options), root, rng, depth + 1)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    if isinstance(kind, list):
        kind = "null" if deep and "null" in kind else rng.choice(kind)
    if kind == "object":
        props, required = schema.get("properties", {}), schema.get("required", [])
        names = required if deep else dict.fromkeys([*props, *required])
        return {n: instance(props.get(n, {}), root, rng, depth + 1) for n in names}
    if kind == "array":
        size = max(schema.get("minItems", 0), 0 if deep else rng.randint(1, 3))
        if choices := schema.get("uniqueItems") and schema.get("items", {}).get("enum"):
            return rng.sample(choices, min(size, len(choices), schema.get("maxItems", size)))
        items = schema.get("prefixItems") or [schema.get("items", {})] * size
        return [instance(i, root, rng, depth + 1) for i in items[: schema.get("maxItems")]]
    if kind in ("integer", "number"):
        return number(schema, rng, kind == "integer")
    if kind == "string":
        text = FORMATS.get(schema.get("format", "")) or prose(rng, 40 if depth <= 1 else 8)
        return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    return rng.random() < 0.5 if kind == "boolean" else None
