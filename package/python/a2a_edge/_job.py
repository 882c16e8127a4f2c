"""One job: its function runs on the slot's thread, its heartbeats on a second, and its batches and ending on a third.

So a function that blocks loses neither its job nor the chance to hand that back.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import httpx

from ._call import Call, CallEnded, not_valid
from ._callbacks import Callbacks
from ._types import Json, Turn
from ._wire import GivenUp, Passing, Refusal, log

BATCH = 0.1
FIRST_BEAT = 1.0
"""Most short jobs are over by then, and need none."""
LONGEST_BEAT_INTERVAL = 5.0
"""A cancel is heard of only in the reply to one."""
OLDEST_UNCONFIRMED = 5.0
"""An older job may be about to go to another runner, which happens 10 s after its take."""


class Job:
    def __init__(self, http: httpx.Client, server: str, given: Json, draining: threading.Event) -> None:
        self._given = given
        self._draining = draining
        self._callbacks = Callbacks(http, server, given)
        self.call = Call(given, self._callbacks, draining)
        self.is_told = self._callbacks.give_up
        """Set once the server has its ending, or has no more use for it."""

    def work(self, run: Callable[[Turn, Call], None], age: float, last: "Job | None") -> None:
        """Returns when its slot is free, which may be before it `is_told`.

        `age` is the most time that may have passed since its take. It starts once the slot's `last` job is told.
        """
        for target in (self._keep_beating, self._keep_telling):
            threading.Thread(target=target, daemon=True).start()
        began = time.time()
        if last:
            last.is_told.wait()
        age += time.time() - began
        with suppress(CallEnded):
            if self._draining.is_set():
                self.call.hand_back()
            # A job that kills its runner at once must be heard from first, or it would never use an attempt.
            elif self._given["isRepeat"] or age > OLDEST_UNCONFIRMED:
                with self.call.asking_server():
                    self._callbacks.send({})
            if not self.call.signal.is_set():
                turn = {key: value for key, value in self._given.items() if key != "steps"}
                run(cast(Turn, turn), self.call)

    def _keep_beating(self) -> None:
        interval = min(self._given["heartbeatSeconds"] / 3, LONGEST_BEAT_INTERVAL)
        pause = soon = min(interval, FIRST_BEAT)
        while not self.is_told.wait(pause):
            pause = soon
            try:
                self._callbacks.beat()
                pause = interval
            except Passing:
                pass
            except Refusal as refusal:
                if refusal.ends_job:
                    self.call.close(None)
                    self.is_told.set()

    def _keep_telling(self) -> None:
        try:
            while not self.call.signal.wait(BATCH):
                with suppress(CallEnded):
                    self.call.flush()
            if self.call.ending:
                with suppress(Refusal, GivenUp):
                    self._tell(self.call.ending)
        except Exception as error:
            log.error("Task %s: an update could not be sent.", self._given["task"]["id"], exc_info=error)
            self.call.close(None)
        finally:
            self.is_told.set()

    def _tell(self, ending: Json) -> None:
        try:
            if "reply" in ending or "journal" in ending:
                self._callbacks.end(ending)
            else:
                self._callbacks.end_with(ending)
        except Refusal as refusal:
            if not refusal.ends_job:
                log.error("Task %s: %r", self._given["task"]["id"], not_valid(refusal))
                self._callbacks.end_with({"state": "failed", "text": not_valid(refusal)})
