"""What an async function is given beside its turn."""

import asyncio
import heapq
import inspect
import itertools
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar, cast, overload

from ._call import Call, CallEnded, Running, scope
from ._context import BaseContext, Step
from ._journal import Finished
from ._types import Exchange, Message, Part, Reply, Turn, UploadBody

Result = TypeVar("Result")

ROUNDS_TO_SETTLE = 20
"""Each `gather` or task between a step and the next takes the loop a few rounds."""


GLANCE = 0.02

_on_threads: ContextVar[set[Future[Any]]] = ContextVar("a2a_edge.on_threads")


class JobThreads(ThreadPoolExecutor):
    """The loop's default executor. A cancel cannot stop `asyncio.to_thread`, so that work keeps its job's slot."""

    def submit(self, work: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future = super().submit(work, *args, **kwargs)
        pending = _on_threads.get(set())
        pending.add(future)
        future.add_done_callback(pending.discard)
        return future


async def _settle() -> None:
    """Lets all run that follows at once from what has just happened."""
    for _ in range(ROUNDS_TO_SETTLE):
        await asyncio.sleep(0)


class Order:
    """A function hears of its steps' ends in the journal's order, on every call.

    So branches that run side by side start their next steps in the same order each time, and a name that they share
    gets the same numbers.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._passing: asyncio.Task[None] | None = None
        self._is_taken = asyncio.Lock()

    @property
    def is_idle(self) -> bool:
        return self._passing is None

    @asynccontextmanager
    async def turn(self, place: float) -> AsyncIterator[None]:
        given: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (place, next(self._arrivals), given))
        self._passing = self._passing or asyncio.create_task(self._pass_on())
        await given
        async with self._is_taken:
            yield

    async def _pass_on(self) -> None:
        await _settle()
        while self._waiting:
            _, _, given = heapq.heappop(self._waiting)
            if not given.done():
                given.set_result(None)
            await asyncio.sleep(0)
            async with self._is_taken:
                await _settle()
        self._passing = None


class AsyncContext(BaseContext):
    def __init__(self, call: Call, requests: Executor) -> None:
        super().__init__(call)
        self._requests = requests
        self._order = Order()
        self._may_be_over = asyncio.Event()

    @overload
    async def step(
        self,
        name: str,
        work: Callable[[], Awaitable[Result]] | Callable[[Step], Awaitable[Result]],
        *,
        once: bool = False,
    ) -> Result: ...

    @overload
    async def step(
        self, name: str, work: Callable[[], Result] | Callable[[Step], Result], *, once: bool = False
    ) -> Result: ...

    async def step(self, name: str, work: Callable[..., Any], *, once: bool = False) -> Any:
        """Runs `work` and stores its JSON result. When the function runs again, this gives that and runs nothing.

        If `work` raises, the call ends as a fault. With `once`, a step that was started and not finished fails the
        task, in place of running again.
        """
        with suppress(CallEnded):
            step = self._call.begin_step(name, work, once)
            if isinstance(step, Finished):
                return await self._replay(step)
            return await self._perform(step, work)
        await self._never()

    async def ask(self, question: str | Mapping[str, Any]) -> Message:
        """The task needs input, and this call ends. The next is given the caller's answer here."""
        with suppress(CallEnded):
            return cast(Message, await self._replay(self._call.ask(question)))
        await self._never()

    async def sleep(self, seconds: float) -> None:
        """The task sleeps on the server, and this call ends. Its slot is free meanwhile."""
        with suppress(CallEnded):
            await self._replay(self._call.sleep(seconds))
            return
        await self._never()

    async def upload(self, body: UploadBody, *, name: str | None = None, media_type: str | None = None) -> Part:
        """Stores a file, and gives the part that names it. A `str` is the content, and a `Path` names a file."""
        return await self._request(lambda: self._upload(body, name, media_type))

    async def conversation(self) -> list[Exchange]:
        """The earlier completed exchanges of this caller, agent and context, oldest first."""
        return await self._request(self._conversation)

    async def _replay(self, step: Finished) -> Any:
        async with self._order.turn(step.place):
            return step.result

    async def _perform(self, step: Running, work: Callable[..., Any]) -> Any:
        outer = scope.set(step)
        try:
            if step.once:
                await self._request(lambda: self._call.announce(step))
            value = self._work(work, step)
            if inspect.isawaitable(value):
                value = await value
            step.is_over = True
            async with self._order.turn(math.inf):
                return await self._request(lambda: self._call.store(step, value))
        except asyncio.CancelledError as error:
            # A step that is raced may end otherwise next time.
            self._call.on_exception(error, step)
            raise
        except Exception as error:
            self._call.on_exception(error, step)
            raise CallEnded from None
        finally:
            scope.reset(outer)
            self._call.end_step(step)
            self._may_be_over.set()

    async def _request(self, request: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._requests, request)

    async def _never(self) -> NoReturn:
        """What a function awaits when its call ends there. It is cancelled once no step is in flight."""
        self._may_be_over.set()
        if not self.signal.is_set():
            await asyncio.get_running_loop().create_future()
        raise asyncio.CancelledError

    async def _run(self, run: "Callable[[Turn, AsyncContext], Awaitable[Reply]]", turn: Turn) -> None:
        scope.set(self._call)
        try:
            self._call.on_return(await run(turn, self))
        except CallEnded:
            pass
        except BaseException as error:  # Also `sys.exit`, which must not end the loop.
            self._call.on_exception(error)
        self._may_be_over.set()

    async def _until_settled(self) -> None:
        while not self.signal.is_set():
            await self._may_be_over.wait()
            self._may_be_over.clear()
            # Whatever runs beside a wait may start its next step.
            while self._call.is_settled and "journal" in (self._call.ending or {}):
                await _settle()
                if self._order.is_idle:
                    break
            if self._call.is_settled:
                self._call.close_when_idle()


async def run_async(
    run: Callable[[Turn, AsyncContext], Awaitable[Reply]], turn: Turn, call: Call, requests: Executor
) -> None:
    """Returns once the call is over, and the function and its threads have ended."""
    context = AsyncContext(call, requests)
    loop = asyncio.get_running_loop()
    call.on_over = lambda: loop.call_soon_threadsafe(context._may_be_over.set)
    on_threads: set[Future[Any]] = set()
    _on_threads.set(on_threads)
    function = asyncio.create_task(context._run(run, turn))
    await context._until_settled()
    function.cancel()
    await asyncio.wait([function])
    while on_threads:
        await asyncio.sleep(GLANCE)
