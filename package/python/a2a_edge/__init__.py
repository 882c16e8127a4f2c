"""Runs an agent's function on any machine: it takes jobs from an a2a-edge server, and needs no address."""

from ._async_context import AsyncContext
from ._context import Context, Step
from ._runner import serve
from ._types import Exchange, Message, Part, Reply, Turn
from ._wire import Refusal

__all__ = ["AsyncContext", "Context", "Exchange", "Message", "Part", "Refusal", "Reply", "Step", "Turn", "serve"]
