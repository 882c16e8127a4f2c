"""An upstream agent on the official Python SDK 0.3.x, which speaks A2A 0.3 only."""

from base64 import b64encode

import behaviour
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentSkill,
    DataPart,
    FilePart,
    FileWithBytes,
    Part,
    TextPart,
)
from a2a.utils import new_agent_text_message, new_task


class Parts:
    def text(self, text):
        return Part(TextPart(text=text))

    def data(self, data):
        return Part(DataPart(data=data))

    def file(self, content, name):
        encoded = b64encode(content).decode()
        file = FileWithBytes(bytes=encoded, name=name, mime_type="application/octet-stream")
        return Part(FilePart(file=file))

    async def ask(self, updater, question):
        await updater.requires_input(question, final=True)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        command, label = behaviour.record_run(context)
        if command == "message":
            await event_queue.enqueue_event(new_agent_text_message(f"Just {label}"))
            return
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await behaviour.perform(command, label, updater, Parts())

    async def cancel(self, context, event_queue):
        behaviour.journal["cancels"].append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def routes(url, streaming):
    card = AgentCard(
        name="Tides",
        description="Knows the tides.",
        version="1.0.0",
        url=url,
        capabilities=AgentCapabilities(streaming=streaming),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(**behaviour.SKILL)],
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore())
    return A2AStarletteApplication(card, handler).routes(rpc_url="/api")


behaviour.serve({"jsonrpc": routes})
