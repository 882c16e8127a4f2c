"""Drives PyPI's a2a-sdk 1.x, with parameters and results in 1.0 JSON."""

import asyncio
import inspect
import json
import sys

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from bridge import serve
from google.protobuf.json_format import MessageToDict, ParseDict

METHODS = {
    "SendMessage": ("send_message", types.SendMessageRequest),
    "SendStreamingMessage": ("send_message", types.SendMessageRequest),
    "GetTask": ("get_task", types.GetTaskRequest),
    "ListTasks": ("list_tasks", types.ListTasksRequest),
    "CancelTask": ("cancel_task", types.CancelTaskRequest),
    "SubscribeToTask": ("subscribe", types.SubscribeToTaskRequest),
    "CreateTaskPushNotificationConfig": ("create_task_push_notification_config", types.TaskPushNotificationConfig),
    "GetTaskPushNotificationConfig": ("get_task_push_notification_config", types.GetTaskPushNotificationConfigRequest),
    "ListTaskPushNotificationConfigs": (
        "list_task_push_notification_configs",
        types.ListTaskPushNotificationConfigsRequest,
    ),
    "DeleteTaskPushNotificationConfig": (
        "delete_task_push_notification_config",
        types.DeleteTaskPushNotificationConfigRequest,
    ),
    "GetExtendedAgentCard": ("get_extended_agent_card", types.GetExtendedAgentCardRequest),
}


async def main(url, token, binding, version):
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
    card = await A2ACardResolver(http, url).get_agent_card()
    # The client always prefers 1.0, so it is shown only the version under test.
    interfaces = [one for one in card.supported_interfaces if one.protocol_version == version]
    card.ClearField("supported_interfaces")
    card.supported_interfaces.extend(interfaces)

    async def perform(operation, params):
        config = ClientConfig(
            httpx_client=http, streaming=operation != "SendMessage", supported_protocol_bindings=[binding]
        )
        method, request = METHODS[operation]
        result = getattr(ClientFactory(config).create(card), method)(ParseDict(params, request()))
        if inspect.isawaitable(result):
            value = await result
            yield MessageToDict(value) if value else {}
        else:
            async for event in result:
                yield MessageToDict(event)

    await serve(perform)


asyncio.run(main(**json.loads(sys.argv[1])))
