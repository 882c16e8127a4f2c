"""One job's requests. Updates go in their order, and text and notes in batches, since each callback is a row."""

import json
import os
import shutil
import tempfile
import threading
from typing import IO, Any, cast

import httpx

from ._types import Exchange, Json, Part, UploadBody
from ._wire import attempt, insist

HEARTBEAT_TIMEOUT = 5.0


class Callbacks:
    def __init__(self, http: httpx.Client, server: str, job: Json) -> None:
        self.give_up = threading.Event()
        self._http = http
        self._server = server
        self._url: str = job["callback"]["url"]
        self._headers = {"authorization": f"Bearer {job['callback']['token']}"}
        self._answer_id: str = job["answerId"]
        self._sending = threading.Lock()
        self._count = 0
        self._has_sent_text = False
        self._waiting = threading.Lock()
        self._pieces: list[str] = []
        self._note: str | None = None
        self._updates: list[Json] = []

    def write(self, text: str) -> None:
        with self._waiting:
            self._pieces.append(text)

    def progress(self, note: str) -> None:
        with self._waiting:
            self._note = note

    def add(self, update: Json) -> None:
        """For one that nobody waits for. It goes before any that is sent later."""
        with self._waiting:
            self._updates.append(update)

    def flush(self) -> None:
        with self._sending:
            self._send_added()
            if self._pieces or self._note is not None:
                self._post({"text": self._take_note(), "artifacts": self._take_text(last=False)})

    def send(self, update: Json) -> None:
        """With the text and the note that wait. It returns once it is stored."""
        with self._sending:
            self._send_added()
            self._post({"text": self._take_note(), **update, "artifacts": self._take_text(last=False)})

    def end(self, update: Json) -> None:
        """The job's last. Text that only an earlier runner wrote is taken back."""
        with self._sending:
            self._send_added()
            artifacts = self._take_text(last="reply" in update)
            if not self._has_sent_text:
                artifacts = [{"artifactId": self._answer_id, "parts": [], "lastChunk": True}]
            self._post({**update, "artifacts": artifacts})

    def end_with(self, update: Json) -> None:
        """Any text that waits is dropped."""
        with self._sending:
            self._send_added()
            self._post(update)

    def beat(self) -> None:
        """One try, which waits for no other request."""
        attempt(lambda: self._http.post(self._url, content="{}", headers=self._headers, timeout=HEARTBEAT_TIMEOUT))

    def conversation(self) -> list[Exchange]:
        reply = insist(lambda: self._http.get(f"{self._url}/conversation", headers=self._headers), self.give_up)
        exchanges: list[Exchange] = reply.json()
        return exchanges

    def upload(self, body: UploadBody, name: str | None, media_type: str | None) -> Part:
        """It lies on the disk meanwhile, so that its length is known and it can be sent again."""
        if isinstance(body, os.PathLike):
            name = name or os.path.basename(body)
        default_type = "text/plain; charset=utf-8" if isinstance(body, str) else "application/octet-stream"
        headers = {**self._headers, "content-type": media_type or default_type}
        with _as_file(body) as file:

            def post() -> httpx.Response:
                file.seek(0)
                url = f"{self._server}/a2a/files"
                return self._http.post(url, params={"name": name or ""}, content=file, headers=headers)

            stored = insist(post, self.give_up).json()
        part: Part = {"url": stored["url"], "mediaType": stored["media_type"]}
        if stored["name"] is not None:
            part["filename"] = stored["name"]
        return part

    def _send_added(self) -> None:
        with self._waiting:
            updates, self._updates = self._updates, []
        for update in updates:
            self._post(update)

    def _take_note(self) -> str | None:
        with self._waiting:
            note, self._note = self._note, None
        return note

    def _take_text(self, *, last: bool) -> list[Json]:
        """The first replaces all that earlier runners wrote."""
        with self._waiting:
            pieces, self._pieces = self._pieces, []
        if not pieces and not (last and self._has_sent_text):
            return []
        append, self._has_sent_text = self._has_sent_text, True
        parts = [{"text": "".join(pieces)}]
        return [{"artifactId": self._answer_id, "parts": parts, "append": append, "lastChunk": last}]

    def _post(self, update: Any) -> None:
        self._count += 1
        headers = {**self._headers, "idempotency-key": str(self._count)}
        # A lone surrogate stays an escape, which the server then refuses by name.
        content = json.dumps(update, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
        insist(lambda: self._http.post(self._url, content=content, headers=headers), self.give_up)


def _as_file(body: UploadBody) -> IO[bytes]:
    if isinstance(body, os.PathLike):
        return open(body, "rb")
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    if isinstance(body, str):
        body = body.encode()
    if isinstance(body, bytes | bytearray | memoryview):
        file.write(body)
    elif hasattr(body, "read"):
        shutil.copyfileobj(cast(IO[bytes], body), file)
    else:
        file.writelines(body)
    file.flush()
    return file
