"""Upstream agents on Strands, Agno's AgentOS and LiteLLM's bridge."""

import asyncio
import json
import os
from functools import partial

import agno.agent
import strands
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from litellm.a2a_protocol.litellm_completion_bridge import A2ACompletionBridgeHandler
from serving import serve_upstreams
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from strands.models.openai import OpenAIModel
from strands.multiagent.a2a import A2AServer


def strands_agent(_context_id):
    model = OpenAIModel(model_id="small")
    return strands.Agent(name="Ferries", description="Knows the ferries.", model=model, callback_handler=None)


def strands_server(port, **options):
    return A2AServer(agent_factory=strands_agent, port=port, **options).to_starlette_app()


def agentos(_port, **options):
    agent = agno.agent.Agent(id="ferries", name="Ferries", model=OpenAIChat(id="small"), **options)
    return AgentOS(agents=[agent], a2a_interface=True, telemetry=False).get_app()


def litellm_bridge(port):
    """The bridge writes the stream. These routes stand in for LiteLLM's proxy, which is slow to install and start."""
    card = {
        "name": "Ferries",
        "protocolVersion": "0.3.0",
        "url": f"http://127.0.0.1:{port}/",
        "capabilities": {"streaming": True},
    }

    async def call(request):
        body = await request.json()
        # The bridge keeps no tasks, and the proxy answers a request for one with a 500.
        if body["method"] != "message/stream":
            return Response(status_code=500)
        model = {"custom_llm_provider": "openai", "model": "small"}
        events = A2ACompletionBridgeHandler.handle_streaming(body["id"], body["params"], model)
        return StreamingResponse((f"data: {json.dumps(e)}\n\n" async for e in events), media_type="text/event-stream")

    card_route = Route("/.well-known/agent-card.json", lambda _request: JSONResponse(card))
    return Starlette(routes=[card_route, Route("/", call, methods=["POST"])])


UPSTREAMS = {
    "strands": strands_server,
    "strands-compliant": partial(strands_server, enable_a2a_compliant_streaming=True),
    "agentos": agentos,
    "agentos-db": partial(agentos, db=SqliteDb(db_file=os.environ["DB_FILE"]), add_history_to_context=True),
    "litellm-bridge": litellm_bridge,
}
asyncio.run(serve_upstreams(UPSTREAMS))
