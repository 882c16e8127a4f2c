"""Lets a test call a Python client: one JSON line in for each call, and one out for each result."""

import asyncio
import json
import sys


def emit(**fields):
    print(json.dumps(fields), flush=True)


async def run(perform, call):
    try:
        async for value in perform(call["operation"], call["params"]):
            emit(id=call["id"], value=value)
    except Exception as error:  # noqa: BLE001 - the test judges whatever the client raises
        emit(id=call["id"], error=f"{type(error).__name__}: {error}")
    else:
        emit(id=call["id"], done=True)


async def serve(perform):
    """Runs calls concurrently until standard input closes. `perform` yields a call's results."""
    async with asyncio.TaskGroup() as calls:
        while line := await asyncio.to_thread(sys.stdin.readline):
            calls.create_task(run(perform, json.loads(line)))
