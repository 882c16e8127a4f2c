"""What a function is given and gives. Messages and parts are A2A 1.0's JSON."""

from collections.abc import Iterable
from os import PathLike
from typing import IO, Any, TypedDict

Json = dict[str, Any]
Reply = str | Json | None
"""The answer's text, an update such as `{"artifacts": [...]}`, or nothing after a `write`."""
UploadBody = str | bytes | bytearray | memoryview | PathLike[str] | IO[bytes] | Iterable[bytes]


class Part(TypedDict, total=False):
    """It has one of `text`, `data`, `url` and `raw`."""

    text: str
    data: Any
    url: str
    raw: str
    filename: str
    mediaType: str
    metadata: Json


class _Message(TypedDict):
    messageId: str
    role: str
    parts: list[Part]


class Message(_Message, total=False):
    taskId: str
    contextId: str
    referenceTaskIds: list[str]
    extensions: list[str]
    metadata: Json


class _Turn(TypedDict):
    task: Json
    message: Message
    caller: dict[str, str]
    attempt: int


class Turn(_Turn, total=False):
    metadata: Json
    skill: str
    acceptedOutputModes: list[str]


class Exchange(TypedDict):
    """The text of an earlier task's message, and of its answer."""

    question: str
    answer: str
