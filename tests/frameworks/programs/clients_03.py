"""Clients on Strands, LiteLLM and CrewAI, which all speak protocol 0.3. Each yields its answer to each question."""

import asyncio
from functools import partial

import litellm
from a2a.client import ClientConfig
from crewai.a2a.auth import BearerTokenAuth
from crewai.a2a.updates import PollingConfig, StreamingConfig
from crewai.a2a.utils.delegation import aexecute_a2a_delegation
from serving import serve_clients
from strands.agent.a2a_agent import A2AAgent


def token_of(http):
    return http.headers["Authorization"].removeprefix("Bearer ")


def joined_blocks(result):
    return "".join(block["text"] for block in result.message["content"])


def printed(result):
    # Strands ends each text part with a newline.
    return str(result).removesuffix("\n")


async def strands(url, http, questions, read):
    agent = A2AAgent(url, client_config=ClientConfig(httpx_client=http))
    for question in questions:
        yield read(await agent.invoke_async(question))


async def lite_llm(url, http, questions, streaming):
    for question in questions:
        response = await litellm.acompletion(
            model="a2a/ferries",
            api_base=url,
            api_key=token_of(http),
            messages=[{"role": "user", "content": question}],
            stream=streaming,
        )
        if streaming:
            yield "".join([chunk.choices[0].delta.content or "" async for chunk in response])
        else:
            yield response.choices[0].message.content


async def crewai(url, http, questions, updates):
    """Makes the call with which a crew's agent delegates. Its result is what that agent's model is shown."""
    for question in questions:
        outcome = await aexecute_a2a_delegation(
            endpoint=f"{url}.well-known/agent-card.json",
            auth=BearerTokenAuth(token=token_of(http)),
            timeout=60,
            task_description=question,
            updates=updates,
        )
        if outcome["status"] != "completed":
            raise RuntimeError(outcome["error"])
        yield outcome["result"]


CLIENTS = {
    "strands": partial(strands, read=joined_blocks),
    "strands-printed": partial(strands, read=printed),
    "litellm": partial(lite_llm, streaming=False),
    "litellm-streaming": partial(lite_llm, streaming=True),
    "crewai-polling": partial(crewai, updates=PollingConfig(interval=0.2)),
    "crewai-streaming": partial(crewai, updates=StreamingConfig()),
}
asyncio.run(serve_clients(CLIENTS))
