"""Drives PyPI's a2a-sdk 0.3.x, with parameters and results in 0.3 JSON."""

import asyncio
import json
import sys

import httpx
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, ClientFactory, CredentialService
from bridge import serve

METHODS = {
    "GetTask": ("get_task", types.TaskQueryParams),
    "CancelTask": ("cancel_task", types.TaskIdParams),
    "CreateTaskPushNotificationConfig": ("set_task_callback", types.TaskPushNotificationConfig),
    "GetTaskPushNotificationConfig": ("get_task_callback", types.GetTaskPushNotificationConfigParams),
}


class Token(CredentialService):
    def __init__(self, token):
        self.token = token

    async def get_credentials(self, _scheme, _context):
        return self.token


def plain(model):
    return model.model_dump(mode="json", exclude_none=True)


async def main(url, token):
    http = httpx.AsyncClient(timeout=60)
    card = await A2ACardResolver(http, url).get_agent_card()

    async def perform(operation, params):
        config = ClientConfig(httpx_client=http, streaming=operation != "SendMessage")
        # The interceptor sends the token only if it reads the card's scheme as a bearer one.
        client = ClientFactory(config).create(card, interceptors=[AuthInterceptor(Token(token))])
        if operation in METHODS:
            method, request = METHODS[operation]
            yield plain(await getattr(client, method)(request.model_validate(params)))
        elif operation == "GetExtendedAgentCard":
            yield plain(await client.get_card())
        else:
            if operation == "SubscribeToTask":
                events = client.resubscribe(types.TaskIdParams.model_validate(params))
            else:
                send = types.MessageSendParams.model_validate(params)
                events = client.send_message(send.message, configuration=send.configuration)
            async for task, update in events:
                yield plain(update or task)

    await serve(perform)


asyncio.run(main(**json.loads(sys.argv[1])))
