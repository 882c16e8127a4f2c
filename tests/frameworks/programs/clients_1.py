"""Clients on Google ADK and Microsoft Agent Framework. Each yields its answer to each question of one conversation."""

import asyncio
from functools import partial

from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from agent_framework.a2a import A2AAgent
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai.types import ModelContent, Part, UserContent
from serving import serve_clients


def remote_agent(url, http, streaming):
    factory = ClientFactory(ClientConfig(httpx_client=http, streaming=streaming))
    return RemoteA2aAgent("ferries", f"{url}.well-known/agent-card.json", a2a_client_factory=factory)


async def run_adk(agent, questions):
    """An answer is the text of every event that ADK calls a final response, so a repeat would show."""
    runner = InMemoryRunner(agent)
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="tester")
    for question in questions:
        answer = ""
        async for event in runner.run_async(user_id="tester", session_id=session.id, new_message=UserContent(question)):
            if event.error_message:
                raise RuntimeError(event.error_message)
            if event.is_final_response() and event.content:
                answer += "".join(part.text for part in event.content.parts if part.text and not part.thought)
        yield answer


def adk(url, http, questions, streaming):
    return run_adk(remote_agent(url, http, streaming), questions)


class Relay(BaseLlm):
    """A model that hands each question to its tool, and repeats the tool's result."""

    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[-1]
        if last.function_response:
            part = Part(text=last.function_response.response["result"])
        else:
            part = Part.from_function_call(name="ferries", args={"request": last.text})
        yield LlmResponse(content=ModelContent(part))


def adk_tool(url, http, questions, streaming):
    tool = AgentTool(remote_agent(url, http, streaming))
    return run_adk(LlmAgent(name="desk", model=Relay(model="relay"), tools=[tool]), questions)


async def microsoft(url, http, questions, streaming):
    # Given a URL in place of a card, it never streams.
    card = await A2ACardResolver(http, url).get_agent_card()
    agent = A2AAgent(agent_card=card, http_client=http)
    session = agent.create_session()
    for question in questions:
        if streaming:
            response = await agent.run(question, session=session, stream=True).get_final_response()
        else:
            response = await agent.run(question, session=session)
        yield response.text


CLIENTS = {
    "adk": partial(adk, streaming=False),
    "adk-streaming": partial(adk, streaming=True),
    "adk-tool": partial(adk_tool, streaming=False),
    "adk-tool-streaming": partial(adk_tool, streaming=True),
    "microsoft": partial(microsoft, streaming=False),
    "microsoft-streaming": partial(microsoft, streaming=True),
}
asyncio.run(serve_clients(CLIENTS))
