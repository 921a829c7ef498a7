"""AutoGen AgentChat, tuned: a team for each conversation, and the SDK's aiohttp transport."""

import asyncio

import openai
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from workload import BASE_URL, ROLES, measure


async def main():
    abilities = dict.fromkeys(("function_calling", "json_output", "structured_output"), True)
    client = OpenAIChatCompletionClient(
        model="stub",
        base_url=BASE_URL,
        api_key="stub",
        http_client=openai.DefaultAioHttpClient(),
        model_info={"family": "unknown", "vision": False, **abilities},
    )

    async def converse(task, turns):
        agents = [AssistantAgent(name, client, system_message=text) for name, text in ROLES.items()]
        result = await RoundRobinGroupChat(agents, max_turns=turns).run(task=task)
        return sum(message.source in ROLES for message in result.messages)

    await measure(converse)
    await client.close()


asyncio.run(main())
