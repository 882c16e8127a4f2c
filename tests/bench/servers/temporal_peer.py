"""Temporal's Python worker, or its client. A job is a workflow with one activity, which gives when it began."""

import asyncio
import json
import sys
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


@activity.defn
async def work():
    return time.time()


@workflow.defn
class Job:
    @workflow.run
    async def run(self):
        return await workflow.execute_activity(work, start_to_close_timeout=timedelta(seconds=30))


async def send(client, jobs, senders):
    """Gives each job's delay in seconds."""
    delays, left = [], iter(range(jobs))

    async def sender():
        for _ in left:
            sent = time.time()
            delays.append(await client.execute_workflow(Job.run, id=str(uuid.uuid4()), task_queue="jobs") - sent)

    await asyncio.gather(*(sender() for _ in range(senders)))
    return delays


async def main(role, address, *counts):
    client = await Client.connect(address)
    if role == "worker":
        runner = UnsandboxedWorkflowRunner()
        await Worker(client, task_queue="jobs", workflows=[Job], activities=[work], workflow_runner=runner).run()
    began = time.time()
    delays = await send(client, *map(int, counts))
    print(json.dumps({"delays": delays, "seconds": time.time() - began}))


asyncio.run(main(*sys.argv[1:]))
