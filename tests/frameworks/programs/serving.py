"""Serves several ASGI apps from one process, since importing a framework takes seconds."""

import asyncio
import socket
import sys
import traceback

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route


async def start(build):
    """Serves `build(port)` on a free port. Gives its URL and the task that runs it."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    server = uvicorn.Server(uvicorn.Config(build(port), log_level="warning"))
    running = asyncio.create_task(server.serve([listener]))
    while not server.started:
        if running.done():
            raise RuntimeError(f"The server on port {port} did not start.")
        await asyncio.sleep(0.01)
    return f"http://127.0.0.1:{port}", running


async def announce(route):
    """Serves `route` until standard input closes, so that the process cannot outlive its test."""
    url, _running = await start(lambda _port: Starlette(routes=[route]))
    print(f"listening on {url}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


async def serve_upstreams(builders):
    """Gives each upstream an origin of its own. A GET of the announced URL lists them by name."""
    servers = {name: await start(build) for name, build in builders.items()}
    urls = {name: url for name, (url, _running) in servers.items()}
    await announce(Route("/", lambda _request: JSONResponse(urls)))


async def serve_clients(clients):
    """A POST of `{url, token, questions}` to `/<name>` holds one conversation, and gives its answers."""

    async def converse(request):
        client = clients[request.path_params["name"]]
        body = await request.json()
        headers = {"Authorization": f"Bearer {body['token']}"}
        try:
            async with httpx.AsyncClient(headers=headers, timeout=60) as http:
                answers = [answer async for answer in client(body["url"], http, body["questions"])]
        except Exception:
            return PlainTextResponse(traceback.format_exc(), 500)
        return JSONResponse(answers)

    await announce(Route("/{name}", converse, methods=["POST"]))
