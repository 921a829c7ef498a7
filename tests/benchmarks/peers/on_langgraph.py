"""LangGraph, tuned: one compiled graph, no checkpoints, and the SDK's aiohttp transport."""

import asyncio

import openai
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command
from workload import BASE_URL, ROLES, measure


class State(MessagesState):
    turns: int


def speaker(model, name, following):
    async def speak(state: State):
        history = [
            m if m.name == name else HumanMessage(m.content, name=m.name) for m in state["messages"]
        ]
        reply = await model.ainvoke([SystemMessage(ROLES[name]), *history])
        reply.name = name
        done = len(history) >= state["turns"]
        return Command(update={"messages": [reply]}, goto=END if done else following)

    return speak


async def main():
    async with openai.DefaultAioHttpClient() as http:
        model = ChatOpenAI(model="stub", base_url=BASE_URL, api_key="stub", http_async_client=http)
        builder, names = StateGraph(State), list(ROLES)
        for name, following in zip(names, names[1:] + names[:1], strict=True):
            builder.add_node(name, speaker(model, name, following))
        graph = builder.add_edge(START, names[0]).compile()

        async def converse(task, turns):
            start = {"messages": [HumanMessage(task, name="user")], "turns": turns}
            state = await graph.ainvoke(start, {"recursion_limit": 2 * turns + 5})
            return len(state["messages"]) - 1

        await measure(converse)


asyncio.run(main())
