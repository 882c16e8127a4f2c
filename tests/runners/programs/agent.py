"""A runner whose function, plain or async, acts out the script that it is sent. `agent.mjs` does the same."""

import asyncio
import contextvars
import datetime
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
from a2a_edge import serve

options = json.loads(sys.argv[1])
witness = options.pop("witness")
options["grace_seconds"] = options.pop("graceSeconds", 8)
http = httpx.Client(timeout=None)


def tell(**what):
    """The test sees this, and may keep the reply back."""
    return http.post(witness, json={"runner": options["name"], **what}).json()


def result_of(told):
    if told == "throw":
        raise RuntimeError("A private cause")
    return datetime.date.today() if told == "not JSON" else told


def bodies(text):
    return [text, iter([text.encode()] * 2)]


def act_at_once(action, argument, context):
    if action == "headers":
        return [context.headers.get(argument)]
    if action == "block":
        time.sleep(argument)
    elif action == "exit":
        sys.exit(2)
    elif action == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        getattr(context, action)(argument)
    return []


def act(script, context):
    results = []
    for action, argument, more in ([*line, None, None][:3] for line in script):
        if action == "step":

            def work(step, name=argument, more=more or {}):
                act(more.get("inside", []), context)
                return result_of(tell(step=name, key=step.idempotency_key, **more.get("tells", {})))

            results.append(context.step(argument, work, once=bool((more or {}).get("once"))))
        elif action == "side by side":
            with ThreadPoolExecutor() as pool:
                branches = [pool.submit(contextvars.copy_context().run, act, branch, context) for branch in argument]
                results.append([branch.result() for branch in branches])
        elif action == "finally":
            try:
                act(argument, context)
            finally:
                act(more, context)
        elif action == "ask":
            results.append(context.ask(argument)["parts"][0]["text"])
        elif action == "conversation":
            results.append(context.conversation())
        elif action == "upload":
            results += [context.upload(body, name="é.txt", media_type="text/csv") for body in bodies(argument)]
        elif action == "until signal":
            context.signal.wait()
            tell(step="signal")
        elif action == "tell":
            tell(step=argument)
        else:
            results += act_at_once(action, argument, context)
    return results


async def act_async(script, context):
    results = []
    for action, argument, more in ([*line, None, None][:3] for line in script):
        if action == "step":

            async def work(step, name=argument, more=more or {}):
                await act_async(more.get("inside", []), context)
                told = await asyncio.to_thread(tell, step=name, key=step.idempotency_key, **more.get("tells", {}))
                return result_of(told)

            results.append(await context.step(argument, work, once=bool((more or {}).get("once"))))
        elif action == "side by side":
            results.append(await asyncio.gather(*(act_async(branch, context) for branch in argument)))
        elif action == "finally":
            try:
                await act_async(argument, context)
            finally:
                await act_async(more, context)
        elif action == "ask":
            results.append((await context.ask(argument))["parts"][0]["text"])
        elif action == "sleep":
            await context.sleep(argument)
        elif action == "conversation":
            results.append(await context.conversation())
        elif action == "upload":
            results += [await context.upload(body, name="é.txt", media_type="text/csv") for body in bodies(argument)]
        elif action == "until signal":
            try:
                await asyncio.Future()
            finally:
                assert context.signal.is_set()
                tell(step="signal")
        elif action == "tell":
            await asyncio.to_thread(tell, step=argument)
        else:
            results += act_at_once(action, argument, context)
    return results


def reply_of(order, results):
    returns = order.get("returns", "results")
    if returns == "files":
        return {"artifacts": [{"parts": results}]}
    return {"data": {"results": results}} if returns == "results" else returns


def run(turn, context):
    order = json.loads(turn["message"]["parts"][0]["text"])
    return reply_of(order, act(order["script"], context))


async def run_async(turn, context):
    order = json.loads(turn["message"]["parts"][0]["text"])
    return reply_of(order, await act_async(order["script"], context))


serve(run_async if sys.argv[2] == "async" else run, **options)
