"""MCP's tasks extension, over real HTTP."""

import asyncio
import json
import threading

import pytest

from perplexity_agent.testing import Script
from tests.support.http import LEGACY, Client
from tests.support.product import eventually

EXTENSION = "io.modelcontextprotocol/tasks"
ASK = {"name": "sonar_ask", "arguments": {"question": "heat pumps", "model": "medium"}}


class TaskClient(Client):
    def request(self, method, params=None, headers=None):
        plain = super().request(method, params, {"mcp-name": params.get("taskId") or params.get("name")})
        message = json.loads(plain.content)
        message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = {
            "extensions": {EXTENSION: {}}
        }
        del plain.headers["content-length"]
        return self.web.build_request("POST", self.url, json=message, headers=plain.headers)

    async def finished(self, task):
        async with asyncio.timeout(20):
            while task["status"] == "working":
                await asyncio.sleep(0.02)
                task = (await self.ask("tasks/get", {"taskId": task["taskId"]}))["result"]
        return task


def following(served, name="ada"):
    return TaskClient(served.web, served.url, served.tokens[name])


@pytest.fixture
def release(perplexity):
    perplexity.script("create", Script(until=(release := threading.Event()), text="Worth the wait."))
    yield release
    release.set()


async def test_a_slow_call_becomes_a_task_that_survives_a_restart(serve, perplexity, release):
    served = await serve(job_wait_s=0)
    ada = following(served)
    assert (await ada.ask("server/discover", {}))["result"]["capabilities"]["extensions"] == {EXTENSION: {}}
    task = (await ada.ask("tools/call", ASK))["result"]
    handle = {"taskId": task["taskId"]}
    assert (task["resultType"], task["status"], task["ttlMs"]) == ("task", "working", 604_800_000)
    polled = (await ada.ask("tasks/get", handle))["result"]
    assert (polled["resultType"], polled["status"], polled["createdAt"]) == (
        "complete",
        "working",
        task["createdAt"],
    )
    updated = await ada.ask("tasks/update", handle | {"inputResponses": {"any": {}}})
    assert updated["result"].keys() == {"resultType", "_meta"}

    release.set()
    done = await ada.finished(task)
    again = await following(await serve()).finished(task)
    assert (done["status"], done["result"]["isError"], again["result"]) == (
        "completed",
        False,
        done["result"],
    )
    collected = await (await served.client()).call("job_wait", job_id=task["taskId"])
    assert json.loads(done["result"]["content"][0]["text"]) == collected
    assert len(perplexity.received("create")) == 1


async def test_a_task_is_its_owners_alone_and_can_be_cancelled(serve, perplexity, release):
    served = await serve(job_wait_s=0)
    ada, bob = following(served), following(served, "bob")
    task = (await ada.ask("tools/call", ASK))["result"]
    await eventually(lambda: perplexity.runs)
    for method in ("tasks/get", "tasks/update", "tasks/cancel"):
        foreign = (await bob.ask(method, {"taskId": task["taskId"]}))["error"]
        assert foreign["code"] == -32602
        assert foreign == (await ada.ask(method, {"taskId": "job_" + "0" * 32}))["error"]
        assert (await (await served.client()).ask(method, {"taskId": task["taskId"]}))["error"][
            "code"
        ] == -32021
    assert perplexity.received("cancel") == []
    assert "result" in await ada.ask("tasks/cancel", {"taskId": task["taskId"]})
    assert (await ada.finished(task))["status"] == "cancelled"
    assert len(perplexity.received("cancel")) == 1


async def test_a_failed_call_is_a_completed_task_with_an_error_result(serve, perplexity):
    perplexity.script("create", Script(status=400))
    ada = following(await serve(job_wait_s=0))
    done = await ada.finished((await ada.ask("tools/call", ASK))["result"])
    assert (done["status"], done["result"]["isError"]) == ("completed", True)


async def test_quick_calls_and_other_clients_get_no_task(serve, release):
    served = await serve(job_wait_s=0)
    assert (await following(served).call("server_metrics"))["jobs"] == {"running": 0}
    for client in (await served.client(), await served.client("ada", LEGACY)):
        running = await client.call(ASK["name"], **ASK["arguments"])
        assert running["status"] == "running"
    assert (await following(served).call("job_wait", job_id=running["job_id"]))["status"] == "running"
