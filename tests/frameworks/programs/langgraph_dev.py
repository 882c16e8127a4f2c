"""Runs `langgraph dev` on the graphs in graphs.py. It keeps its state in HOME, and listens on PORT."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
from langgraph_cli.cli import cli

GRAPHS = Path(__file__).resolve().with_name("graphs.py")
PORT = os.environ["PORT"]


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/ok").is_success
    return False


def announce(url):
    """Ends the process when standard input closes, so that it cannot outlive its test."""
    while not is_up(url):
        time.sleep(0.1)
    os.write(sys.stdout.fileno(), f"listening on {url}\n".encode())
    sys.stdin.read()
    os._exit(0)


os.chdir(Path.home())
graphs = {name: f"{GRAPHS}:{name}" for name in ["plain", "streamed", "asking"]}
Path("langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
threading.Thread(target=announce, args=[f"http://127.0.0.1:{PORT}"], daemon=True).start()
cli(["dev", "--no-browser", "--no-reload", "--port", PORT, "--n-jobs-per-worker", "10"])
