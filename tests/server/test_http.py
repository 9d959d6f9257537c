"""Serving: the SDK's client, progress, cancelling, stopping, and the real process."""

import asyncio
import json
import re
import signal
import subprocess
import sys
import threading

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from perplexity_agent.testing import Script
from tests.support.http import ERAS, LEGACY, Client, web_client
from tests.support.process import COMMAND, environment
from tests.support.product import eventually

TOKEN = "k7Qw2Zr9Lm4Xc8Vb1Nt6Hy3Jd5Fs0Pga"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdks_client_lists_and_calls(served, caplog, mode):
    async with web_client() as web:
        web.headers["authorization"] = f"Bearer {served.tokens['ada']}"
        async with mcp.Client(streamable_http_client(served.url, http_client=web), mode=mode) as client:
            assert "sonar_ask" in {tool.name for tool in (await client.list_tools()).tools}
            result = await client.call_tool("perplexity_search", {"query": "heat pumps"})
    assert json.loads(result.content[0].text)["results"]
    assert [(each["owner"], each["peer"]) for each in served.records("tool_call")] == [("ada", "127.0.0.1")]
    assert served.refusals() == [] and caplog.text == ""


@pytest.mark.parametrize("era", ERAS)
async def test_progress_arrives_before_the_result(served, perplexity, era):
    release = threading.Event()
    perplexity.script("create", Script(until=release))
    stream = (await served.client(era=era)).follow("sonar_ask", question="Why?")
    assert (await anext(stream))["method"] == "notifications/progress"
    release.set()
    assert [message async for message in stream][-1]["result"]["isError"] is False


@pytest.mark.parametrize("era", ERAS)
async def test_a_cancelled_call_ends_and_its_repeat_is_not_bought_again(served, perplexity, era):
    release = threading.Event()
    perplexity.script("search", Script(until=release))
    client = await served.client(era=era)
    call = client.begin("perplexity_search", query="heat pumps")
    await eventually(lambda: perplexity.requests)
    if era == LEGACY:
        await client.post("notifications/cancelled", {"requestId": 2})
    call.cancel()
    await eventually(lambda: served.records("tool_call"))
    assert [(each["event"], each["outcome"]) for each in served.records()] == [("tool_call", "cancelled")]

    release.set()
    assert "results" in await client.call("perplexity_search", query="heat pumps")
    assert len(perplexity.requests) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_stopping_takes_no_new_work_and_finishes_open_calls(serve, perplexity, era):
    served, release = await serve({"drain_s": 60, "stranger_s": 1000}), threading.Event()
    perplexity.script("search", Script(until=release))
    call = (await served.client(era=era)).begin("perplexity_search", query="heat pumps")
    await eventually(lambda: perplexity.requests)
    idle = await served.socket()
    assert await idle.healthy()

    async def meanwhile():
        assert await idle.closed()
        with pytest.raises(httpx2.ConnectError):
            await served.web.get(f"{served.root}/healthz")
        release.set()

    watcher = asyncio.create_task(meanwhile())
    await served.stop()
    await watcher
    assert "results" in await call


@pytest.mark.parametrize("era", ERAS)
async def test_a_call_that_outlasts_the_drain_gets_a_job_id(serve, perplexity, era):
    served = await serve()
    perplexity.script("search", Script(until=threading.Event()))
    call = (await served.client(era=era)).begin("perplexity_search", query="heat pumps")
    await eventually(lambda: perplexity.requests)
    await served.stop()
    assert (await call)["job_id"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
async def test_sigterm_leaves_a_job_for_the_next_server(basics, serve, perplexity):
    release = threading.Event()
    perplexity.script("create", Script(until=release, text="It was worth the wait."))
    process = await asyncio.create_subprocess_exec(
        *[*COMMAND, "--transport", "http"],
        env=environment(**basics, http_port=0, http_auth_token=TOKEN, log_level="debug"),
        stderr=subprocess.PIPE,
    )
    try:
        announced = (await asyncio.wait_for(process.stderr.readline(), 60)).decode()
        url = re.fullmatch(r"Serving MCP at (http://127\.0\.0\.1:\d+/mcp)\n", announced)[1]
        async with web_client() as web:
            client = await Client(web, url, TOKEN, LEGACY).open()
            job = await client.call("responses_create", input="Why?", effort="medium", background=True)
            assert (await web.post(f"{url}?access_token={TOKEN}")).status_code == 401
            process.send_signal(signal.SIGTERM)
            _, logged = await asyncio.wait_for(process.communicate(), 60)
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0
    assert b'"no_token"' in logged and TOKEN.encode() not in logged and b"Traceback" not in logged

    release.set()
    served = await serve(http_auth_token=TOKEN)
    served.clock.advance(10)  # The longest that a lease can outlive its process.
    result = await Client(served.web, served.url, TOKEN).call("job_wait", job_id=job["job_id"])
    assert result["output_text"] == "It was worth the wait."
    assert len(perplexity.received("create")) == 1 and perplexity.received("cancel") == []


def test_a_failed_start_is_one_line(basics):
    ran = subprocess.run(
        [*COMMAND, "--transport", "http"],
        env=environment(**basics, http_port=0),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (ran.returncode, ran.stdout) == (2, "")
    assert re.fullmatch(r"perplexity-agent: Serving HTTP needs a token.*token add.*\n", ran.stderr)
