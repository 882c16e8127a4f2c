"""Upstream agents on Strands and Agno's AgentOS."""

import asyncio
import os
from functools import partial

import agno.agent
import strands
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from serving import serve_upstreams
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


UPSTREAMS = {
    "strands": strands_server,
    "strands-compliant": partial(strands_server, enable_a2a_compliant_streaming=True),
    "agentos": agentos,
    "agentos-db": partial(agentos, db=SqliteDb(db_file=os.environ["DB_FILE"]), add_history_to_context=True),
}
asyncio.run(serve_upstreams(UPSTREAMS))
