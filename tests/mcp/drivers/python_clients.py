"""The Python SDK and FastMCP, behind the calls that clients.test.mjs makes of every client."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

import fastmcp
import httpx2
import mcp
from bridge import serve
from fastmcp.client.elicitation import ElicitResult
from fastmcp_tasks import call_tool_task
from mcp.client.streamable_http import streamable_http_client

SERVER = json.loads(sys.argv[1])


def sdk(mode):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {SERVER['token']}"}, timeout=60)
    return mcp.Client(streamable_http_client(SERVER["url"], http_client=http), mode=mode)


async def fill_in(message, form, _params, _context):
    if "Send it?" in message:
        return ElicitResult(action="cancel")
    return form(answer="Filled in")


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def operate(client, operation, name=None, arguments=None):
    is_fastmcp = isinstance(client, fastmcp.Client)
    match operation:
        case "version":
            return client.protocol_version
        case "tools":
            listed = await client.list_tools()
            return [plain(tool) for tool in (listed if is_fastmcp else listed.tools)]
        case "call":
            call = client.call_tool_mcp if is_fastmcp else client.call_tool
            return plain(await call(name, arguments))
        case "startAndCancel":
            task = await call_tool_task(client, name, arguments)
            await task.cancel()
            return plain(await task.status())


async def main():
    clients = {
        "sdk": sdk("auto"),
        "sdk-handshake": sdk("legacy"),
        "fastmcp": fastmcp.Client(SERVER["url"], auth=SERVER["token"]),
        "fastmcp-forms": fastmcp.Client(SERVER["url"], auth=SERVER["token"], elicitation_handler=fill_in),
    }

    async def perform(operation, params):
        yield await operate(clients[params.pop("client")], operation, **params)

    async with AsyncExitStack() as stack:
        for client in clients.values():
            await stack.enter_async_context(client)
        await serve(perform)


asyncio.run(main())
