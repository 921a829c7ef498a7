"""Small conversations, and ways to look at their requests and logs."""

from tests.support.system import eventually


def talk(*agents, turns=4, **more):
    """An agent is a name or a mapping."""
    people = [{"name": agent} if isinstance(agent, str) else agent for agent in agents]
    return {"kind": "conversation", "agents": people, "limits": {"turns": turns}, **more}


def offered(body):
    """Return the closed list of a request to choose a speaker; None for any other request."""
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
    return schema.get("properties", {}).get("next", {}).get("enum")


def of_type(result, kind):
    return [event for event in result.events if event.type == kind]


async def logged(client, run, kind, count=1):
    """Wait until the log has `count` events of a type, and return them."""

    async def enough():
        found = of_type(await client.result(run), kind)
        return found if len(found) >= count else None

    return await eventually(enough)
