"""What the agents on both SDK generations do, and how a test watches and steers them.

A message is a command and a label, such as "hold 1f3a". GET /journal lists every run and cancel,
and POST /release/<label> lets a held run go on.
"""

import asyncio
import socket
import sys
from collections import defaultdict

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

SKILL = {"id": "tides", "name": "Tide tables", "description": "Reads tides.", "tags": ["sea"]}

journal = {"runs": [], "cancels": []}
gates = defaultdict(asyncio.Event)


def record_run(context):
    """Notes the run in the journal, and gives its command and label."""
    text = context.get_user_input()
    journal["runs"].append(
        {
            "text": text,
            "taskId": context.task_id,
            "contextId": context.context_id,
            "messageId": context.message.message_id,
        }
    )
    command, _, label = text.partition(" ")
    return command, label


async def perform(command, label, updater, parts):
    """Runs one turn. `parts` builds text, data and file parts in the SDK's own types."""

    def say(text):
        return updater.new_agent_message([parts.text(text)])

    async def write(text, append):
        await updater.add_artifact([parts.text(text)], artifact_id="answer", append=append)

    await updater.start_work(say("Looking it up."))
    match command:
        case "ask":
            await parts.ask(updater, say("Which harbour?"))
            return
        case "fail":
            await updater.failed(say("The tide gauge is broken."))
            return
        case "reject":
            await updater.reject(say("Lakes have no tides."))
            return
        case "files":
            report = [parts.data({"metres": 4.5}), parts.file(b"\x00\xff\x10", "tide.bin")]
            await updater.add_artifact(report, artifact_id="report", name="Report", metadata={"unit": "m"})
        case "hold":
            await gates[label].wait()
            await write("released", append=False)
        case "pause":
            await write("before ", append=False)
            await gates[label].wait()
            await write("after", append=True)
        case _:
            await write("High water ", append=False)
            await write(f"at {label}", append=True)
    await updater.complete(say("Done."))


async def show_journal(_request):
    return JSONResponse(journal)


async def release(request):
    gates[request.path_params["label"]].set()
    return JSONResponse({})


def serve(bindings):
    """Serves each binding under /<name>-streaming and /<name>-polling, on the port in argv."""
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    routes = [
        Route("/journal", show_journal),
        Route("/release/{label}", release, methods=["POST"]),
    ]
    for name, agent_routes in bindings.items():
        for path, streaming in ((f"/{name}-streaming", True), (f"/{name}-polling", False)):
            routes.append(Mount(path, routes=agent_routes(f"{origin}{path}/api", streaming)))
    print(f"listening on {origin}", flush=True)
    config = uvicorn.Config(Starlette(routes=routes), log_level="warning")
    uvicorn.Server(config).run(sockets=[listener])
