"""The Strands client, which always streams. It yields its answer to each question."""

import asyncio

from a2a.client import ClientConfig
from serving import serve_clients
from strands.agent.a2a_agent import A2AAgent


async def strands(url, http, questions):
    agent = A2AAgent(url, client_config=ClientConfig(httpx_client=http))
    for question in questions:
        result = await agent.invoke_async(question)
        # Strands ends each text part with a newline.
        yield str(result).removesuffix("\n")


asyncio.run(serve_clients({"strands": strands}))
