"""One call of a function: its steps, what it writes, and how it ends. Any thread may use it.

The function only ever hears of a step that is stored. A fault ends the call as a wait does, so each call takes the
path that the journal has. `src/task/steps.rs` has the argument.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ._callbacks import Callbacks
from ._journal import Finished, Journal, copy_of_json
from ._types import Json
from ._wire import GivenUp, Refusal, log

MAX_NAME_LENGTH = 200
NO_REPLY = {"state": "failed", "text": "The agent's function returned nothing."}
COMPLETED = {"state": "completed"}


class CallEnded(BaseException):
    """Unwinds the function. To catch it changes nothing: the call's ending has been settled."""


@dataclass
class Running:
    """A step at work."""

    name: str
    once: bool
    pieces: list[str] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    is_over: bool = False
    began: float = field(default_factory=time.monotonic)


scope: ContextVar["Running | Call | None"] = ContextVar("a2a_edge.scope", default=None)
"""What the present code runs as. A thread that the function starts has none, unless it copies the context."""


class Call:
    def __init__(self, job: Json, callbacks: Callbacks, draining: threading.Event) -> None:
        self.job = job
        self.callbacks = callbacks
        self.signal = threading.Event()
        """Set once the call is over."""
        self.on_over: Callable[[], object] = lambda: None
        self.ending: Json | None = None
        """Its last callback. It has none if the job was taken from it."""
        self.unwinds = False
        """A plain function leaves a wait through its `finally` blocks, in which nothing more may start."""
        self._draining = draining
        self._journal = Journal(job.get("steps", []))
        self._changed = threading.Condition()
        self._in_flight: list[Running] = []
        self._has_steps = False
        self._has_written = False
        # Text that is written again goes in one piece, which the task compares with its own.
        self._held: list[str] | None = None if self._journal.is_empty else []

    def begin_step(self, base: object, work: object, once: bool) -> Finished | Running:
        if not isinstance(base, str) or not 0 < len(base) <= MAX_NAME_LENGTH:
            self.misuse(f"A step's name must be a string of 1 to {MAX_NAME_LENGTH} characters.")
        if not callable(work):
            self.misuse(f'The step "{base}" needs a function that does its work, and not that work\'s result.')
        with self._changed:
            name, finished = self._find(base, f'The step "{base}"')
            if finished:
                return finished
            if self.ending and "journal" not in self.ending:
                raise CallEnded
            if self._draining.is_set():
                self._end_here({"journal": {"seconds": 0}})
            self._release_text()
            step = Running(name, once)
            self._in_flight.append(step)
            return step

    def announce(self, step: Running) -> None:
        """Before its work."""
        if step.once:
            with self.asking_server():
                self.callbacks.send({"journal": {"starting": step.name}})

    def store(self, step: Running, value: Any) -> Any:
        """Gives a copy of the result, as a later call gets one."""
        step.is_over = True
        result = self._json(value, f'The result of the step "{step.name}"')
        seconds = round(time.monotonic() - step.began, 3)
        journal = {"finished": step.name, "result": result, "text": "".join(step.pieces), "seconds": seconds}
        with self.asking_server():
            self.callbacks.send({"journal": journal, "usage": self._take_usage(step)})
        self._has_steps = True
        return result

    def end_step(self, step: Running) -> None:
        """However it has ended."""
        step.is_over = True
        with self._changed:
            self._add_usage_of(step)
            self._in_flight.remove(step)
            self._changed.notify_all()

    def ask(self, question: str | Mapping[str, Any]) -> Finished:
        fields = {"text": question} if isinstance(question, str) else question
        if not isinstance(fields, Mapping) or not (fields.get("text") or "data" in fields):
            self.misuse('`ask` takes a question: a text, or {"text": ..., "data": ...}.')
        asked = self._json({key: fields.get(key) for key in ("text", "data")}, "The question")
        with self._changed:
            name, finished = self._find("(ask)", "`ask`")
            return finished or self._end_here({"journal": {"asking": name}, **asked})

    def sleep(self, seconds: float) -> Finished:
        if not isinstance(seconds, int | float) or not 0 <= seconds < float("inf"):
            self.misuse("`sleep` takes seconds, as a number from 0.")
        with self._changed:
            name, finished = self._find("(sleep)", "`sleep`")
            return finished or self._end_here({"journal": {"sleeping": name, "seconds": seconds}})

    def write(self, text: str) -> None:
        if not isinstance(text, str):
            self.misuse(f"`write` takes a string, and was given {type(text).__name__}.")
        with self._changed:
            step = self._step_of("`write`")
            if step and step.is_over:
                self.misuse(f'The step "{step.name}" wrote after it had finished.')
            if step:
                step.pieces.append(text)
            self._write(text)

    def progress(self, text: str) -> None:
        if not isinstance(text, str):
            self.misuse(f"`progress` takes a string, and was given {type(text).__name__}.")
        self._require_open()
        if self._journal.is_empty or isinstance(scope.get(), Running):
            self.callbacks.progress(text)

    def usage(self, counts: Mapping[str, int | None]) -> None:
        if not isinstance(counts, Mapping) or not all(isinstance(count, int | None) for count in counts.values()):
            self.misuse("`usage` takes whole numbers by name.")
        given = {name: count for name, count in counts.items() if count is not None}
        with self._changed:
            step = self._step_of("`usage`")
            if step and not step.is_over:
                for name, count in given.items():
                    step.usage[name] = step.usage.get(name, 0) + count
            elif self._has_steps and not step:
                # Outside a step, the call comes again whenever the function does. So it is a step of its own.
                name, finished = self._find("(usage)", "`usage`")
                if not finished:
                    self.callbacks.add({"journal": {"finished": name}, "usage": given})
            elif step or self._journal.is_empty:
                self.callbacks.add({"usage": given})

    def flush(self) -> None:
        """Sends what waits. A long step's usage is not kept back, since its work is done whatever follows."""
        with self._changed:
            for step in self._in_flight:
                self._add_usage_of(step)
        with self.asking_server():
            self.callbacks.flush()

    def on_return(self, reply: object) -> None:
        if reply is None or (reply == "" and self._has_written):
            reply = COMPLETED if self._has_written else NO_REPLY
        update = {"text": reply} if isinstance(reply, str) else self._json(reply, "What the function returned")
        with self._changed:
            self.ending = self.ending or {"reply": update}

    def on_exception(self, error: BaseException, step: Running | None = None) -> None:
        """The first fault counts before any other ending."""
        thrower = f'step "{step.name}"' if step else "function"
        message = f"The agent's {thrower} threw an exception."
        with self._changed:
            if self.signal.is_set() or "fault" in (self.ending or {}):
                return
            self.ending = {"fault": {"message": message, "exception": ascii(error)[:500]}}
        log.error("Task %s: %r", self.job["task"]["id"], message, exc_info=error)

    def misuse(self, text: str) -> NoReturn:
        """Fails the task, whatever the function catches."""
        if self.close({"state": "failed", "text": text}):
            log.error("Task %s: %r", self.job["task"]["id"], text)
        raise CallEnded

    def hand_back(self) -> None:
        """A step that runs only once is waited for, since its task would fail without it."""
        with self._changed:
            for step in self._in_flight:
                if step.once:
                    log.warning("a2a-edge: waiting for the step %r, which runs only once.", step.name)
            self._changed.wait_for(lambda: not any(step.once for step in self._in_flight))
            self.close(self.ending if self.is_settled else {"release": True})

    @property
    def is_settled(self) -> bool:
        """It has its ending, and no step is in flight."""
        return self.ending is not None and not self._in_flight

    def close_when_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight or self.signal.is_set())
            self._release_text()
            self.close(self.ending)

    def close(self, ending: Json | None) -> bool:
        """Returns false if it was over already."""
        with self._changed:
            if self.signal.is_set():
                return False
            self.ending = ending
            self.signal.set()
            self._changed.notify_all()
        self.on_over()
        return True

    @contextmanager
    def asking_server(self) -> Iterator[None]:
        if self.signal.is_set():
            raise CallEnded
        try:
            yield
        except Refusal as refusal:
            if not refusal.ends_job:
                self.misuse(not_valid(refusal))
            self.close(None)
            raise CallEnded from None
        except GivenUp:
            raise CallEnded from None

    def _require_open(self) -> None:
        is_unwinding = self.unwinds and self.ending is not None and not isinstance(scope.get(), Running)
        if self.signal.is_set() or is_unwinding:
            raise CallEnded

    def _find(self, base: str, what: str) -> tuple[str, Finished | None]:
        self._require_open()
        outer = scope.get()
        if isinstance(outer, Running) and not outer.is_over:
            self.misuse(f'{what} was called inside the step "{outer.name}". Call it before or after that step.')
        name = self._journal.number(base)
        finished = self._journal.take(name)
        if finished:
            self._has_steps = True
            self._write(finished.text)
            if self._journal.is_empty:
                self._release_text()
        return name, finished

    def _step_of(self, what: str) -> Running | None:
        self._require_open()
        current = scope.get()
        if current is None and self._in_flight:
            self.misuse(
                f"{what} was called from a thread that belongs to no step, while one ran. "
                "Start the thread with contextvars.copy_context().run."
            )
        return current if isinstance(current, Running) else None

    def _end_here(self, ending: Json) -> NoReturn:
        self.ending = self.ending or ending
        raise CallEnded

    def _write(self, text: str) -> None:
        if not text:
            return
        self._has_written = True
        if self._held is None:
            self.callbacks.write(text)
        else:
            self._held.append(text)

    def _release_text(self) -> None:
        if self._held:
            self.callbacks.write("".join(self._held))
        self._held = None

    def _take_usage(self, step: Running) -> dict[str, int]:
        with self._changed:
            usage, step.usage = step.usage, {}
        return usage

    def _add_usage_of(self, step: Running) -> None:
        if step.usage:
            self.callbacks.add({"usage": self._take_usage(step)})

    def _json(self, value: Any, what: str) -> Any:
        try:
            return copy_of_json(value)
        except TypeError as error:
            self.misuse(f"{what} is not JSON: {error}.")
        except RecursionError:
            self.misuse(f"{what} is not JSON: it holds itself.")


def not_valid(refusal: Refusal) -> str:
    return f"The server refused what the agent's function gave. {refusal}"
