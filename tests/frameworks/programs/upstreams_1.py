"""Upstream agents on Google ADK and fasta2a.

Neither learns which port it is served on, so both cards name localhost:8000 by default. Here a decoy's port stands
in for 8000, which may belong to another program.
"""

import asyncio
import os
import uuid
from contextlib import asynccontextmanager

import pydantic_ai
from fasta2a import FastA2A, Worker
from fasta2a.broker import InMemoryBroker
from fasta2a.pydantic_ai import agent_to_a2a
from fasta2a.storage import InMemoryStorage
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.integrations.openai import OpenAILlm
from openai import AsyncOpenAI
from serving import serve_upstreams

DECOY_PORT = int(os.environ["DECOY_PORT"])
DECOY_URL = f"http://localhost:{DECOY_PORT}"


def adk(_port):
    return to_a2a(LlmAgent(name="ferries", model=OpenAILlm(model="small")), port=DECOY_PORT)


def fasta2a_with_pydantic_ai(_port):
    return agent_to_a2a(pydantic_ai.Agent("openai-chat:small"), url=DECOY_URL)


class StoringWorker(Worker):
    """Stores its answer and publishes nothing, so a stream ends without the artifact."""

    async def run_task(self, params):
        question = "".join(part["text"] for part in params["message"]["parts"])
        chat = await self.storage.load_context(params["context_id"]) or []
        chat.append({"role": "user", "content": question})
        async with AsyncOpenAI() as model:
            completion = await model.chat.completions.create(model="small", messages=chat)
        answer = completion.choices[0].message.content
        chat.append({"role": "assistant", "content": answer})
        await self.storage.update_context(params["context_id"], chat)
        await self.storage.update_task(params["id"], state="completed", new_artifacts=self.build_artifacts(answer))

    def build_artifacts(self, result):
        return [{"artifact_id": str(uuid.uuid4()), "parts": [{"text": result}]}]

    def build_message_history(self, history):
        raise NotImplementedError

    async def cancel_task(self, params):
        raise NotImplementedError


def fasta2a_with_own_worker(_port):
    storage = InMemoryStorage()
    broker = InMemoryBroker()

    @asynccontextmanager
    async def lifespan(app):
        async with app.task_manager, StoringWorker(storage=storage, broker=broker).run():
            yield

    return FastA2A(storage=storage, broker=broker, url=DECOY_URL, lifespan=lifespan)


UPSTREAMS = {"adk": adk, "fasta2a-pydantic-ai": fasta2a_with_pydantic_ai, "fasta2a-worker": fasta2a_with_own_worker}
asyncio.run(serve_upstreams(UPSTREAMS))
