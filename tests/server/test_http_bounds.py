"""What a client can take: bytes, time, connections, requests and sessions."""

import asyncio
import threading

import pytest

from perplexity_agent.testing import Script
from tests.support.http import ERAS, JSON_RPC, LEGACY
from tests.support.product import eventually


async def test_a_large_body_is_refused_however_it_is_sent(serve):
    served = await serve({"body_bytes": 1000})
    declared, chunked = await served.socket(), await served.socket()
    declared.send(served.head("Content-Length: 1001"))
    chunked.send(served.head("Transfer-Encoding: chunked") + f"{1001:x}\r\n{' ' * 1001}\r\n")
    assert (await declared.status(), await chunked.status()) == (413, 413)
    assert served.refusals() == ["too_large"] * 2


async def test_large_headers_are_refused(served):
    assert await (await served.client()).status({"x-padding": "x" * 17_000}) in (400, 431)
    endless = await served.socket()
    endless.send("POST /mcp HTTP/1.1\r\nX-Padding: " + "x" * 17_000)
    assert await endless.status() == 400
    assert len(served.refusals()) == 2


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b"[" * 100_000], ids=lambda body: body[:2])
async def test_a_malformed_message_is_refused_and_recorded(served, era, body):
    client = await served.client(era=era)
    headers = {**client.request("ping").headers, "content-length": str(len(body))}
    assert (await served.web.post(served.url, content=body, headers=headers)).status_code == 400
    assert [(each["outcome"], each["owner"]) for each in served.records("refusal")] == [("malformed", "ada")]
    assert await client.status() == 200


async def test_broken_http_is_recorded_and_not_logged(served, caplog):
    garbage, torn = await served.socket(), await served.socket()
    garbage.send("\x16\x03\x01 not HTTP\r\n\r\n")
    assert await garbage.status() == 400
    torn.send("POST /mcp HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n")
    assert await torn.status() == 401
    torn.send("no chunk\r\n")
    assert await torn.closed()
    assert served.refusals() == ["malformed", "no_token", "malformed"]
    assert caplog.text == ""


async def test_a_slow_stranger_is_dropped_but_a_slow_call_is_not(serve, perplexity):
    served = await serve({"stranger_s": 100, "body_s": 200}, job_wait_s=1000)
    release = threading.Event()
    perplexity.script("search", Script(until=release))
    silent, dripping, uploading = [await served.socket() for _ in range(3)]
    dripping.send("POST /mcp HTTP/1.1\r\nHost: local")
    uploading.send(served.head("Content-Length: 100") + "{")
    call = (await served.client()).begin("perplexity_search", query="heat pumps")
    await eventually(lambda: perplexity.requests)

    served.clock.advance(100)
    assert await silent.closed() and await dripping.closed()
    assert served.refusals() == ["too_slow"] * 2
    served.clock.advance(100)
    assert await uploading.closed()
    assert [each["owner"] for each in served.records("refusal")] == [None, None, "ada"]
    release.set()
    assert "results" in await call


async def test_an_idle_connection_is_closed_without_a_record(served):
    socket = await served.socket()
    assert await socket.healthy()
    served.clock.advance(10)
    assert await socket.closed()
    assert served.refusals() == []


async def test_strangers_cannot_hold_the_connections(serve):
    served = await serve({"connections": 4, "stranger_s": 1000})
    known = await served.socket()
    known.send(served.head("Content-Length: 0"))
    assert await known.status() == 400
    strangers = []
    for _ in range(10):
        strangers.append(await served.socket())
        assert await strangers[-1].healthy()

    assert await (await served.client()).status() == 200
    assert [await stranger.closed() for stranger in strangers[:8]] == [True] * 8
    assert await known.healthy()


async def test_a_full_server_turns_newcomers_away_and_finishes_its_calls(serve, perplexity):
    served, release = await serve({"connections": 2}), threading.Event()
    perplexity.improvise = lambda _: Script(until=release)
    client = await served.client()
    calls = [client.begin("perplexity_search", query=f"heat {number}") for number in range(2)]
    await eventually(lambda: len(perplexity.requests) == 2)
    assert await (await served.socket()).closed()
    assert served.refusals() == ["too_many_connections"]
    release.set()
    assert all("results" in result for result in await asyncio.gather(*calls))


async def test_one_token_cannot_hold_every_request(serve):
    served = await serve({"requests_per_token": 2})
    stalled = [await served.socket() for _ in range(2)]
    for socket in stalled:
        socket.send(served.head("Content-Length: 1", "Expect: 100-continue"))
        assert await socket.status() == 100
    ada, bob = await served.client("ada"), await served.client("bob")
    refused = await ada.post("tools/list")
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert await bob.status() == 200

    stalled[0].send("{")
    assert await stalled[0].status() == 400
    assert await ada.status() == 200


async def test_a_token_with_too_many_sessions_loses_its_own_stalest(serve, perplexity):
    served, release = await serve({"sessions_per_token": 3}), threading.Event()
    perplexity.script("search", Script(until=release))
    bob, busy = await served.client("bob", LEGACY), await served.client("ada", LEGACY)
    call = busy.begin("perplexity_search", query="heat pumps")
    await eventually(lambda: perplexity.requests)
    active, stale = await served.client("ada", LEGACY), await served.client("ada", LEGACY)
    await active.status()

    new = await served.client("ada", LEGACY)
    assert [await each.status() for each in (stale, active, new, bob)] == [404, 200, 200, 200]
    release.set()
    assert "results" in await call


async def test_ended_and_failed_sessions_take_no_room(serve):
    served = await serve({"sessions_per_token": 2})
    kept, ended = await served.client(era=LEGACY), await served.client(era=LEGACY)
    assert (await served.web.delete(served.url, headers=_headers(ended))).status_code == 200
    assert await kept.status({"mcp-session-id": None}) == 400
    await served.client(era=LEGACY)
    assert (await kept.status(), await ended.status()) == (200, 404)


def _headers(client):
    return {**JSON_RPC, "authorization": f"Bearer {client.token}", "mcp-session-id": client.session}
