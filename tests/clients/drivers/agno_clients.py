"""Drives Agno's A2AClient and RemoteAgent."""

import asyncio
import json
import sys
from dataclasses import asdict

from agno.agent import RemoteAgent
from agno.client.a2a import A2AClient
from agno.media import File
from bridge import serve


def run_fields(run):
    return {name: getattr(run, name, None) for name in ("event", "content", "run_id", "session_id")}


async def main(url, token, protocol):
    client = A2AClient(url, timeout=60, protocol=protocol)
    agent = RemoteAgent(url, agent_id="remote", timeout=60, protocol="a2a", a2a_protocol=protocol)

    async def perform(operation, params):
        bearer = params.pop("token", token)
        headers = {"Authorization": f"Bearer {bearer}"}
        params["files"] = [File(url=url) for url in params.get("files", [])]
        match operation:
            case "card":
                yield asdict(await client.aget_agent_card())
            case "send":
                yield asdict(await client.send_message(**params, headers=headers))
            case "stream":
                async for event in client.stream_message(**params, headers=headers):
                    yield asdict(event)
            case "describe":
                yield (await agent.get_agent_config()).model_dump(include={"name", "description"})
            case "run":
                yield run_fields(await agent.arun(**params, auth_token=bearer))
            case "run-stream":
                async for event in agent.arun(**params, stream=True, auth_token=bearer):
                    yield run_fields(event)

    await serve(perform)


asyncio.run(main(**json.loads(sys.argv[1])))
