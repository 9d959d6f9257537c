"""One owner can neither see, use, spend nor delay what is another's."""

import asyncio
import threading

import pytest

from perplexity_agent.testing import Script
from tests.support.http import ERAS, LEGACY, MODERN, Client
from tests.support.product import FastClock, eventually

QUESTION = "How efficient are heat pumps?"


def uses_of(response_id):
    return [
        ("responses_retrieve", {"response_id": response_id}),
        ("responses_create", {"input": "And then?", "previous_response_id": response_id}),
        ("sonar_ask", {"question": "And then?", "previous_response_id": response_id}),
    ]


def unknown(handle):
    """A handle of the same form that was never issued."""
    return handle[:-4] + ("0000" if handle[-4:] != "0000" else "1111")


async def assert_hidden(client, uses, handle):
    for (tool, foreign), (_, made_up) in zip(uses(handle), uses(unknown(handle)), strict=True):
        refusal = await client.call(tool, **foreign)
        assert refusal["error"]["code"] == "not_found"
        assert refusal == await client.call(tool, **made_up)


@pytest.mark.parametrize("era", ERAS)
async def test_a_foreign_response_is_an_unknown_one(served, perplexity, product, era):
    ada, bob = await served.client("ada", era), await served.client("bob", era)
    adas = [
        await ada.call("responses_create", input=QUESTION),
        await ada.call("responses_create", input=QUESTION, store=False),
        await ada.call("sonar_ask", question=QUESTION),
    ]
    operators = await product.call("responses_create", input=QUESTION)
    sent = len(perplexity.requests)
    for response in (*adas, operators):
        await assert_hidden(bob, uses_of, response["id"])
    assert len(perplexity.requests) == sent
    for tool, arguments in uses_of(adas[0]["id"]):
        assert (await ada.call(tool, **arguments))["id"]


@pytest.mark.parametrize("era", ERAS)
async def test_a_foreign_job_is_an_unknown_one(serve, perplexity, era):
    served, release = await serve(job_wait_s=0.01), threading.Event()
    perplexity.script("search", Script(until=release))
    ada, bob = await served.client("ada", era), await served.client("bob", era)
    job = await ada.call("perplexity_search", query=QUESTION)
    await eventually(lambda: perplexity.requests)

    def uses(job_id):
        return [("job_wait", {"job_id": job_id}), ("job_cancel", {"job_id": job_id})]

    await assert_hidden(bob, uses, job["job_id"])
    release.set()
    assert "results" in await ada.collect(job)
    await assert_hidden(bob, uses, job["job_id"])
    assert len(perplexity.requests) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_a_foreign_offloaded_result_is_an_unknown_one(serve, perplexity, era):
    served = await serve(max_tool_output_chars=2000)
    perplexity.script("create", Script(text="Heat pumps move heat. " * 500))
    ada, bob = await served.client("ada", era), await served.client("bob", era)
    key = (await ada.call("sonar_ask", question=QUESTION))["retrieve_key"]

    def uses(key):
        return [("retrieve", {"key": key}), ("retrieve", {"key": key, "query": "heat", "offset": 10**9})]

    await assert_hidden(bob, uses, key)
    assert (await ada.call("retrieve", key=key))["total_chars"] > 10_000
    assert len(perplexity.requests) == 1


async def test_responses_stay_in_their_session(served, perplexity):
    first, second = await served.client("ada", LEGACY), await served.client("ada", LEGACY)
    modern = await served.client("ada", MODERN)
    made = (await first.call("responses_create", input=QUESTION))["id"]
    modern.session = first.session  # A modern request has no session, whatever it claims.
    await assert_hidden(second, uses_of, made)
    await assert_hidden(modern, uses_of, made)
    assert len(perplexity.requests) == 1
    assert (await first.call("responses_retrieve", response_id=made))["id"] == made

    sessionless = (await modern.call("responses_create", input=QUESTION))["id"]
    await assert_hidden(first, uses_of, sessionless)
    modern.session = None
    assert (await modern.call("responses_retrieve", response_id=sessionless))["id"] == sessionless


async def test_a_session_is_useless_with_another_token(served):
    ada = await served.client("ada", LEGACY)
    thief = Client(served.web, served.url, served.tokens["bob"], LEGACY)
    replies = []
    for thief.session in (ada.session, unknown(ada.session)):
        listed = await thief.post("tools/list")
        ended = await served.web.delete(
            served.url, headers={"authorization": f"Bearer {thief.token}", "mcp-session-id": thief.session}
        )
        replies.append([(each.status_code, each.text) for each in (listed, ended)])
    assert replies[0] == replies[1] and {status for status, _ in replies[0]} == {404}
    assert await ada.status() == 200

    served.add("ada", replace=True)
    ada.token = served.tokens["ada"]
    assert await ada.status() == 404


async def test_owners_share_neither_a_cache_nor_a_running_call(serve, perplexity):
    served, release = await serve(finance_cache_ttl_s=300), threading.Event()
    ada, bob = await served.client("ada"), await served.client("bob")
    results = [await each.call("finance_search", query="ACME earnings") for each in (ada, bob, ada)]
    assert [result.get("cached", False) for result in results] == [False, False, True]
    assert results[0]["id"] == results[2]["id"] != results[1]["id"]

    perplexity.improvise = lambda _: Script(until=release)
    calls = [each.begin("perplexity_search", query=QUESTION) for each in (ada, bob)]
    await eventually(lambda: len(perplexity.received("search")) == 2)
    release.set()
    assert len({result["id"] for result in await asyncio.gather(*calls)}) == 2


async def test_a_rate_limit_binds_one_owner_in_all_its_sessions(serve):
    served = await serve(rate_per_minute=0.01, rate_burst=2)
    adas = [await served.client("ada", era) for era in (MODERN, LEGACY, LEGACY)]
    results = [await each.call("perplexity_search", query=QUESTION) for each in adas]
    assert [result.get("error", {}).get("code") for result in results] == [None, None, "rate_limited"]
    assert "results" in await (await served.client("bob")).call("perplexity_search", query=QUESTION)


async def test_running_calls_are_bounded_for_each_owner(serve, perplexity):
    served, release = await serve(max_calls_per_owner=2), threading.Event()
    perplexity.script("search", Script(until=release), Script(until=release))
    ada, bob = await served.client("ada"), await served.client("bob")
    held = [ada.begin("perplexity_search", query=f"heat {number}") for number in range(2)]
    await eventually(lambda: len(perplexity.requests) == 2)
    assert (await ada.call("perplexity_search", query="heat"))["error"]["code"] == "rate_limited"
    assert "results" in await bob.call("perplexity_search", query="heat")
    release.set()
    await asyncio.gather(*held)


class HeldClock(FastClock):
    """Each sleep waits to be let through."""

    def __init__(self):
        super().__init__()
        self.turns = asyncio.Semaphore(0)

    async def sleep(self, seconds):
        await self.turns.acquire()
        self.advance(seconds)


async def test_one_owners_flood_does_not_starve_another(serve, perplexity):
    served = await serve({"idle_s": 1000, "stranger_s": 1000}, clock=HeldClock(), job_wait_s=1000)
    ada, bob = await served.client("ada"), await served.client("bob")
    running = served.service.jobs.running
    perplexity.script("search", Script(headers={"x-ratelimit-limit": "1"}))
    await ada.call("perplexity_search", query="first")
    flood = [ada.begin("perplexity_search", query=f"flood {number}") for number in range(12)]
    await eventually(lambda: len(running("ada")) + len(perplexity.requests) >= 13)
    modest = bob.begin("perplexity_search", query="modest")
    await eventually(lambda: running("bob"))

    for _ in range(3):
        served.clock.turns.release()
    assert "results" in await asyncio.wait_for(modest, 20)
    assert running("ada")
    for _ in range(2 * len(flood)):
        served.clock.turns.release()
    assert all("results" in result for result in await asyncio.gather(*flood))


async def test_a_tokens_budget_binds_only_that_token(served, perplexity):
    served.add("eve", budget_usd=0.005)
    eve, bob = await served.client("eve"), await served.client("bob")
    assert "results" in await eve.call("perplexity_search", query="one")
    refused = (await eve.call("perplexity_search", query="two"))["error"]
    assert refused["code"] == "budget_exceeded" and "token edit NAME --budget" in refused["message"]
    assert len(perplexity.requests) == 1
    assert "results" in await bob.call("perplexity_search", query="two")
    served.file.edit("eve", budget_usd=1)
    assert "results" in await eve.call("perplexity_search", query="two")


async def test_metrics_show_nothing_of_another_owner(serve, perplexity):
    served = await serve(job_wait_s=0.01)
    ada, bob = await served.client("ada"), await served.client("bob")
    await ada.collect(await ada.call("perplexity_search", query=QUESTION))
    perplexity.script("search", Script(until=threading.Event()))
    await ada.call("perplexity_search", query="slow")

    hers, his = await ada.call("server_metrics"), await bob.call("server_metrics")
    assert hers["tools"]["perplexity_search"]["calls"] == 2 and hers["jobs"] == {"running": 1}
    assert hers["spend"]["today_usd"] > 0 and hers["upstream"]["requests"] == 1
    assert (his["tools"], his["jobs"], his["spend"]["today_usd"]) == ({}, {"running": 0}, 0)
    assert set(his["upstream"].values()) == {0}
