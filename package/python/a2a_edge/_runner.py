"""Takes jobs in each slot until it is stopped, and then until each has been finished or handed back."""

import asyncio
import inspect
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

from ._async_context import AsyncContext, JobThreads, run_async
from ._call import Call
from ._context import Context, run_plain
from ._job import Job
from ._types import Reply, Turn
from ._wire import GivenUp, insist, log

WAIT = 30
GRACE = 8.0
"""Docker kills a process 10 s after its SIGTERM."""
FAREWELL = 1.5
"""How long the last callbacks are tried for, once the grace is over."""
GLANCE = 0.05


def serve(
    run: Callable[[Turn, Context], Reply] | Callable[[Turn, AsyncContext], Awaitable[Reply]],
    *,
    url: str,
    key: str,
    agent: str,
    slots: int = 1,
    name: str | None = None,
    grace_seconds: float = GRACE,
    stop: threading.Event | None = None,
) -> None:
    """Takes the agent's jobs until SIGTERM or SIGINT. It waits for a server that is away.

    Args:
        run: A plain function runs on a thread for each slot, and an async one on a loop that all slots share.
        url: The server's, such as `https://tasks.example.com`.
        key: An API key, or a token, with the scope `agents:<agent>:serve`.
        agent: The id of an agent whose `kind` is `runner`.
        slots: How many jobs it works on at once.
        name: What the operator sees it as. By default the host's name and the process's id.
        grace_seconds: How long a job may go on after SIGTERM before it is handed back.
        stop: Stops it, in place of those signals.

    Raises:
        Refusal: The server refuses the key or the agent.
    """
    for option, value in {"url": url, "key": key, "agent": agent}.items():
        if not isinstance(value, str) or not value.strip():
            raise TypeError(f"serve needs `{option}`.")
    if not url.strip().lower().startswith(("http://", "https://")):
        raise ValueError("`url` must be an http or https URL.")
    if not re.fullmatch(r"[!-~]+", key.strip()):
        raise ValueError("`key` has white space or another character that no key has.")
    if not isinstance(slots, int) or slots < 1:
        raise ValueError("`slots` must be a whole number from 1.")
    if not callable(run):
        raise TypeError("serve takes the agent's function first.")
    if _is(run, inspect.isgeneratorfunction) or _is(run, inspect.isasyncgenfunction):
        raise TypeError("The function is a generator. To stream its answer, have it call `context.write`.")

    with _caller_of(run, slots) as call_function:
        name = name or f"{socket.gethostname()}-{os.getpid()}"
        runner = Runner(call_function, url.strip().rstrip("/"), key.strip(), agent, name)
        with _counting_signals(stop is None) as signals:
            for _ in range(slots):
                threading.Thread(target=runner.work_in_slot, daemon=True).start()
            while not (signals or runner.failure or (stop and stop.is_set())):
                time.sleep(GLANCE)
            deadline = time.monotonic() + grace_seconds
            # A second signal ends the grace.
            runner.drain(is_overdue=lambda: time.monotonic() > deadline or len(signals) > 1)
    if runner.failure:
        raise runner.failure
    if signals and runner.is_at_work:
        # Another runner is about to have its job, and nothing else can stop a thread.
        log.warning("a2a-edge: ending the process, since a function is still at work.")
        sys.stdout.flush()
        os._exit(0)


class Runner:
    def __init__(self, call_function: Callable[[Turn, Call], None], url: str, key: str, agent: str, name: str) -> None:
        self.failure: Exception | None = None
        self._call_function = call_function
        self._url = url
        self._http = httpx.Client(timeout=60, limits=httpx.Limits(max_connections=None, keepalive_expiry=4))
        jobs = f"{url}/a2a/agents/{quote(agent, safe='')}/jobs"
        headers = {"authorization": f"Bearer {key}", "prefer": f"wait={WAIT}"}
        request = partial(self._http.build_request, "POST", headers=headers, json={"runner": name})
        self._take = request(f"{jobs}:take", timeout=WAIT + 15)
        self._leave = request(f"{jobs}:leave", timeout=FAREWELL)
        self._asking: set[threading.Thread] = set()
        self._asked = threading.local()
        self._draining = threading.Event()
        self._jobs: set[Job] = set()
        self._working: set[Job] = set()

    @property
    def is_at_work(self) -> bool:
        return bool(self._working)

    def work_in_slot(self) -> None:
        """It asks for its next job while the last one's ending is on its way."""
        last: Job | None = None
        try:
            while True:
                if taken := self._take_job():
                    job, age = taken
                    self._working.add(job)
                    job.work(self._call_function, age, last)
                    self._working.discard(job)
                    if last:
                        self._jobs.discard(last)
                    last = job
        except GivenUp:
            pass
        except Exception as error:
            self.failure = self.failure or error
        if last:
            last.is_told.wait()
            self._jobs.discard(last)

    def _take_job(self) -> tuple[Job, float] | None:
        self._asking.add(threading.current_thread())
        try:
            reply = insist(self._ask, self._draining)
            if reply.status_code == 204:
                return None
            job = Job(self._http, self._url, reply.json(), self._draining)
            self._jobs.add(job)
            return job, time.time() - self._asked.at - int(reply.headers.get("x-waited-ms", 0)) / 1000
        finally:
            self._asking.discard(threading.current_thread())

    def _ask(self) -> httpx.Response:
        self._asked.at = time.time()
        return self._http.send(self._take)

    def _end_takes(self) -> None:
        """A take that is only cut off may still be given a job. One may be on its way, so this asks till none is."""
        deadline = time.monotonic() + FAREWELL
        while True:
            with suppress(httpx.HTTPError):
                self._http.send(self._leave)
            time.sleep(GLANCE)
            if not self._asking or time.monotonic() > deadline:
                return

    def drain(self, is_overdue: Callable[[], bool]) -> None:
        self._draining.set()
        log.warning("a2a-edge: stopping. Open jobs are finished or handed back.")
        self._end_takes()
        while self._jobs and not is_overdue():
            time.sleep(GLANCE)
        jobs = self._jobs.copy()
        handing = [threading.Thread(target=job.call.hand_back, daemon=True) for job in jobs]
        for thread in handing:
            thread.start()
        for thread in handing:
            thread.join()
        deadline = time.monotonic() + FAREWELL
        for job in jobs:
            job.is_told.wait(deadline - time.monotonic())
            job.is_told.set()


def _is(run: Any, has_shape: Callable[[Any], bool]) -> bool:
    return any(has_shape(function) for function in (run, inspect.unwrap(run), type(run).__call__))


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """A task that calls `sys.exit` breaks out of the loop, which other jobs share. Its own job hears of the error."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            return loop.run_forever()


@contextmanager
def _caller_of(run: Any, slots: int) -> Iterator[Callable[[Turn, Call], None]]:
    if not _is(run, inspect.iscoroutinefunction):
        yield partial(run_plain, run)
        return
    loop = asyncio.new_event_loop()
    loop.set_default_executor(JobThreads())
    threading.Thread(target=_keep_running, args=(loop,), daemon=True).start()
    # Not the loop's own, which the function may fill.
    requests = ThreadPoolExecutor(8 * slots)
    try:
        yield lambda turn, call: asyncio.run_coroutine_threadsafe(run_async(run, turn, call, requests), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        requests.shutdown(wait=False)


@contextmanager
def _counting_signals(is_wanted: bool) -> Iterator[list[int]]:
    """Only the main thread can be sent any."""
    received: list[int] = []
    names = (
        (signal.SIGTERM, signal.SIGINT) if is_wanted and threading.current_thread() is threading.main_thread() else ()
    )

    def on_signal(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 1:
            # A third ends the process, whatever it waits for.
            signal.signal(number, signal.SIG_DFL)

    before = {name: signal.signal(name, on_signal) for name in names}
    try:
        yield received
    finally:
        for name, handler in before.items():
            signal.signal(name, handler)
