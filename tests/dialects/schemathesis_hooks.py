"""Keeps schemathesis's webhooks on loopback, and aims some of its requests at real tasks."""

import itertools
import json
import os

import schemathesis

RECEIVER = os.environ["RECEIVER_URL"]
TASK_IDS = itertools.cycle(json.loads(os.environ["TASK_IDS"]))


def with_own_receiver(value, key=None):
    """Replaces whatever could be read as an address, wherever in a body it is."""
    if isinstance(value, dict):
        return {name: with_own_receiver(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_own_receiver(item) for item in value]
    if isinstance(value, str) and (key == "url" or "http" in value.lower()):
        return RECEIVER
    return value


@schemathesis.hook
def before_call(_context, case, _kwargs):
    case.body = with_own_receiver(case.body)
    # An invented agent or id is always 404, which would leave most replies unchecked.
    path = case.path_parameters or {}
    if "agent" in path:
        path["agent"] = "echo"
    if "id" in path:
        path["id"] = next(TASK_IDS)
