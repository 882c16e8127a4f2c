"""An upstream agent on the official Python SDK 1.x, which speaks A2A 1.0 only."""

from functools import partial

import behaviour
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part


class Parts:
    def text(self, text):
        return Part(text=text)

    def data(self, data):
        return new_data_part(data)

    def file(self, content, name):
        return Part(raw=content, filename=name, media_type="application/octet-stream")

    async def ask(self, updater, question):
        await updater.requires_input(question)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        command, label = behaviour.record_run(context)
        if command == "message":
            await event_queue.enqueue_event(new_text_message(f"Just {label}"))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await behaviour.perform(command, label, updater, Parts())

    async def cancel(self, context, event_queue):
        behaviour.journal["cancels"].append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def routes(binding, url, streaming):
    card = AgentCard(
        name="Tides",
        description="Knows the tides.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")],
        capabilities=AgentCapabilities(streaming=streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(**behaviour.SKILL)],
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    if binding == "JSONRPC":
        return [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/api")]
    return [*create_agent_card_routes(card), *create_rest_routes(handler, path_prefix="/api")]


behaviour.serve({"jsonrpc": partial(routes, "JSONRPC"), "rest": partial(routes, "HTTP+JSON")})
