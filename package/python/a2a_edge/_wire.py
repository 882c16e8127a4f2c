"""A runner's requests. Each is safe to repeat, and is repeated until the server has answered it."""

import itertools
import logging
import random
import threading
from collections.abc import Callable

import httpx

log = logging.getLogger("a2a_edge")

LONGEST_PAUSE = 5.0


class Refusal(Exception):
    """The server has answered, and would answer a repeat the same."""

    def __init__(self, reply: httpx.Response) -> None:
        super().__init__(_describe(reply))
        self.status = reply.status_code

    @property
    def ends_job(self) -> bool:
        """For a job's request: its task has ended or been cancelled, or another runner has it."""
        return self.status in (401, 409)


class Passing(Exception):
    """The request is worth making again."""


class GivenUp(Exception):
    """The request is no longer wanted."""


def _describe(reply: httpx.Response) -> str:
    try:
        message = reply.json()["message"]
    except (ValueError, KeyError, TypeError):
        message = reply.text[:200]
    return f"HTTP {reply.status_code}: {message}"


def attempt(request: Callable[[], httpx.Response]) -> httpx.Response:
    try:
        reply = request()
    except httpx.TransportError as error:
        raise Passing(f"{type(error).__name__}: {error}") from error
    status = reply.status_code
    if reply.is_success:
        return reply
    if status in (408, 429) or (status >= 500 and status != 501):
        raise Passing(_describe(reply))
    raise Refusal(reply)


def insist(request: Callable[[], httpx.Response], give_up: threading.Event) -> httpx.Response:
    for failures in itertools.count():
        if give_up.is_set():
            break
        try:
            return attempt(request)
        except Passing as trouble:
            if failures == 0:
                log.warning("a2a-edge: waiting for the server. %s", trouble)
        # Runners that lost the server together must not return together.
        give_up.wait(min(0.1 * 2 ** min(failures, 10), LONGEST_PAUSE) * random.uniform(0.5, 1))
    raise GivenUp
