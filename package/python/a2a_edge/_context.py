"""What a plain function is given beside its turn."""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from urllib.parse import quote

from ._call import Call, CallEnded, Running, scope
from ._journal import Finished
from ._types import Exchange, Message, Part, Reply, Turn, UploadBody

Result = TypeVar("Result")


@dataclass(frozen=True)
class Step:
    """Given to a step's work, if that has a parameter for it."""

    idempotency_key: str
    """The same on every run of this step, and for no other step."""
    signal: threading.Event


class BaseContext:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.idempotency_key: str = call.job["idempotencyKey"]
        """The same on every call for a turn."""
        self.headers: dict[str, str] = call.job["headers"]
        """Those that an `http` agent is sent, such as `traceparent`."""
        self.signal = call.signal
        """Set when the call is over, as on a cancel. Each method then unwinds the function."""

    def write(self, text: str) -> None:
        """Streams more of the answer, which holds each write exactly once."""
        self._call.write(text)

    def progress(self, text: str) -> None:
        """Sets the progress note."""
        self._call.progress(text)

    def usage(self, counts: Mapping[str, int | None]) -> None:
        """Adds whole numbers by name to the owner's usage. Call it inside the step that did the work."""
        self._call.usage(counts)

    def _work(self, work: Callable[..., Any], step: Running) -> Any:
        if not _takes_step(work):
            return work()
        name = quote(step.name, safe="!'()*", errors="replace")
        return work(Step(f"{self.idempotency_key}:{name}", self.signal))

    def _upload(self, body: UploadBody, name: str | None, media_type: str | None) -> Part:
        with self._call.asking_server():
            return self._call.callbacks.upload(body, name, media_type)

    def _conversation(self) -> list[Exchange]:
        with self._call.asking_server():
            return self._call.callbacks.conversation()


def _takes_step(work: Callable[..., Any]) -> bool:
    try:
        inspect.signature(work).bind()
    except TypeError:
        return True
    except ValueError:
        # Some built-in functions declare no signature.
        pass
    return False


class Context(BaseContext):
    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._thread = threading.current_thread()
        self._names = threading.Lock()
        self._is_own_name: dict[str, bool] = {}

    def step(self, name: str, work: Callable[[], Result] | Callable[[Step], Result], *, once: bool = False) -> Result:
        """Runs `work` and stores its JSON result. When the function runs again, this gives that and runs nothing.

        If `work` raises, the call ends as a fault. With `once`, a step that was started and not finished fails the
        task, in place of running again.
        """
        self._require_certain_number(str(name))
        step = self._call.begin_step(name, work, once)
        if isinstance(step, Finished):
            return cast(Result, step.result)
        outer = scope.set(step)
        try:
            self._call.announce(step)
            return cast(Result, self._call.store(step, self._work(work, step)))
        except Exception as error:
            self._call.on_exception(error, step)
            raise CallEnded from None
        finally:
            scope.reset(outer)
            self._call.end_step(step)

    def ask(self, question: str | Mapping[str, Any]) -> Message:
        """The task needs input, and this call ends. The next is given the caller's answer here."""
        return cast(Message, self._call.ask(question).result)

    def sleep(self, seconds: float) -> None:
        """The task sleeps on the server, and this call ends. Its slot is free meanwhile."""
        self._call.sleep(seconds)

    def upload(self, body: UploadBody, *, name: str | None = None, media_type: str | None = None) -> Part:
        """Stores a file, and gives the part that names it. A `str` is the content, and a `Path` names a file."""
        return self._upload(body, name, media_type)

    def conversation(self) -> list[Exchange]:
        """The earlier completed exchanges of this caller, agent and context, oldest first."""
        return self._conversation()

    def _require_certain_number(self, name: str) -> None:
        """Threads come to their steps in no fixed order, so a later call could give one another's result."""
        is_own = threading.current_thread() is self._thread
        with self._names:
            was_own = self._is_own_name.get(name)
            self._is_own_name[name] = is_own
        if was_own is not None and not (was_own and is_own):
            self._call.misuse(f'The step "{name}" comes twice, and on another thread. Give each a name of its own.')


def run_plain(run: Callable[[Turn, Context], Reply], turn: Turn, call: Call) -> None:
    call.unwinds = True
    outer = scope.set(call)
    try:
        call.on_return(run(turn, Context(call)))
    except CallEnded:
        pass
    except BaseException as error:  # Also `sys.exit`, which must not end the slot.
        call.on_exception(error)
    finally:
        scope.reset(outer)
    call.close_when_idle()
