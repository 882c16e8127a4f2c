"""Our Python runner. A job sleeps for as many seconds as it says, and gives when it began and ended."""

import asyncio
import json
import sys
import time

from a2a_edge import serve


async def run(turn, context):
    began = time.time()
    if seconds := float(turn["message"]["parts"][0]["text"]):
        await asyncio.sleep(seconds)
    return json.dumps([began, time.time()])


serve(run, **json.loads(sys.argv[1]))
