"""An echo agent with `/sleep SECONDS` on the official Python SDK, with uvicorn and SQLite.

It checks no token. Its argument is the port.
"""

import asyncio
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import DatabaseTaskStore, TaskUpdater
from a2a.types import AgentCard
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette

BASE = "/a2a/agents/echo"


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        command, _, seconds = context.get_user_input().partition(" ")
        if command == "/sleep":
            await asyncio.sleep(float(seconds))
        await updater.add_artifact(list(context.message.parts), artifact_id="echo", last_chunk=True)
        await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def serve(port):
    # Sixteen writers can wait longer for the lock than the 5 seconds that SQLite's driver allows.
    store = DatabaseTaskStore(create_async_engine("sqlite+aiosqlite:///tasks.sqlite", connect_args={"timeout": 30}))
    await store.initialize()
    handler = DefaultRequestHandler(Echo(), store, AgentCard(name="echo"))
    app = Starlette(routes=[*create_jsonrpc_routes(handler, BASE), *create_rest_routes(handler, path_prefix=BASE)])
    await uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=port, log_level="warning")).serve()


asyncio.run(serve(int(sys.argv[1])))
