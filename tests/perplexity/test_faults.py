"""Each way that upstream can fail gives the right code, or succeeds on a retry, and the next call works."""

import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perplexity_agent.perplexity import failures
from perplexity_agent.testing import Script

QUOTA = {"error": {"message": "You exceeded your quota", "type": "insufficient_quota", "code": 401}}
HTML = {"body": b"<html><h1>Bad gateway</h1></html>", "headers": {"content-type": "text/html"}}
STREAM = {"content-type": "text/event-stream"}


def stream(*events):
    return Script(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), STREAM)


# The fault, what a search gives (None if a retry saves it), what an ask gives, whether the ask may be billed.
FAULTS = {
    "400": (Script(400), "invalid_arguments", "invalid_arguments", False),
    "401": (Script(401), "auth", "auth", False),
    "401 for an empty balance": (Script(401, QUOTA), "no_credit", "no_credit", False),
    "402": (Script(402), "no_credit", "no_credit", False),
    "403": (Script(403), "auth", "auth", False),
    "413": (Script(413), "too_large", "too_large", False),
    "422": (Script(422, {"detail": [{"msg": "bad"}]}), "invalid_arguments", "invalid_arguments", False),
    "redirect": (Script(307, b"", {"location": "/search"}), "upstream_error", "upstream_error", False),
    "429": (Script(429, headers={"retry-after": "1"}), None, None, False),
    "429 for an hour": (Script(429, headers={"retry-after": "3600"}), "rate_limited", "rate_limited", False),
    "500": (Script(500), None, "upstream_error", True),
    "HTML 502": (Script(502, **HTML), None, "upstream_error", True),
    "HTML 200": (Script(200, **HTML), "upstream_error", "upstream_error", True),
    "invalid JSON": (Script(200, b'{"results": ['), "upstream_error", "upstream_error", True),
    "deep JSON": (Script(200, b"[" * 100_000), "upstream_error", "upstream_error", True),
    "an array": (Script(200, [1]), "upstream_error", "upstream_error", True),
    "wrong shape": (Script(200, {"results": "x", "output": "x"}), "upstream_error", "upstream_error", True),
    "dropped": (Script(delivery="drop"), None, "upstream_error", True),
    "cut": (Script(delivery="cut", events_before_break=0), None, "upstream_error", True),
    "flood": (Script(delivery="flood"), "too_large", "too_large", True),
    "flooded error": (Script(401, delivery="flood"), "auth", "auth", False),
}


@pytest.mark.parametrize("name", FAULTS)
async def test_a_search_fault(name, perplexity, product):
    fault, code, _, _ = FAULTS[name]
    perplexity.script("search", fault)
    result = await product.result("perplexity_search", query="tidal")
    assert result.value.get("error", {}).get("code") == code
    assert len(perplexity.received("search")) == (1 if code else 2)
    assert (await product.call("perplexity_search", query="tidal"))["results"]
    assert await product.spent() >= perplexity.billed_usd


@pytest.mark.parametrize("name", FAULTS)
async def test_a_create_that_may_have_been_accepted_is_never_sent_again(name, perplexity, product):
    fault, _, code, may_be_billed = FAULTS[name]
    perplexity.script("create", fault)
    result = await product.result("sonar_ask", question="tidal")
    assert result.value.get("error", {}).get("code") == code
    assert len(perplexity.received("create")) == (1 if code else 2)
    assert not code or bool(await product.spent()) == may_be_billed
    assert (await product.call("sonar_ask", question="tidal"))["citations"]


@pytest.mark.parametrize(
    "fault",
    [
        Script(delay_s=30),
        Script(delivery="stall", events_before_break=0),
        Script(200, b" " * 999, delivery="drip"),
    ],
)
@pytest.mark.parametrize(("tool", "route"), [("perplexity_search", "search"), ("responses_create", "create")])
async def test_silence_and_dripping_time_out(fault, tool, route, perplexity, start):
    product = await start(timeout=0.4, max_retries=0)
    perplexity.script(route, fault)
    error = await product.error(tool, **{"query" if route == "search" else "input": "tidal"})
    assert error["code"] == "timeout"
    assert "PERPLEXITY_TIMEOUT" in error["message"]


async def test_a_stream_that_keeps_talking_may_outlast_the_timeout(perplexity, start):
    product = await start(timeout=1)
    perplexity.script("create", Script(duration_s=1.3))
    assert (await product.call("sonar_ask", question="tidal"))["citations"]


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (Script(outcome="failed"), "upstream_error", "declined"),
        (Script(outcome="cancelled"), "cancelled", "cancelled at Perplexity"),
        (Script(outcome="incomplete", text=""), "upstream_error", "max_output_tokens"),
        (Script(text=""), "upstream_error", "no text"),
        (
            stream({"type": "response.created", "response": {"id": "resp_1"}}),
            "upstream_error",
            "ended before",
        ),
        (stream({"type": "error", "message": "overloaded"}), "upstream_error", "overloaded"),
        (stream({"type": "response.failed", "error": {"message": "no"}}), "upstream_error", "failed: no"),
        (stream({"type": "response.completed", "response": None}), "upstream_error", "not an Agent response"),
        (stream({"type": "x", "text": "x" * 6_000_000}), "too_large", "event is over"),
    ],
)
async def test_a_run_that_goes_wrong_under_http_200(fault, code, words, perplexity, product):
    perplexity.script("create", fault)
    error = await product.error("sonar_ask", question="tidal")
    assert error["code"] == code
    assert words in error["message"]


async def test_a_whole_stream_is_capped_too(perplexity, start):
    product = await start(max_response_bytes=1024)
    perplexity.script("create", stream(*[{"type": "x"}] * 1000))
    assert (await product.error("sonar_ask", question="q"))["code"] == "too_large"


async def test_null_fields_are_put_up_with(perplexity, product):
    hit = {"url": "https://a.example", "title": None, "snippet": None, "date": None, "id": None}
    perplexity.script("search", Script(200, {"id": None, "results": [hit, None, {"url": None}]}))
    assert (await product.call("perplexity_search", query="q"))["results"] == [
        {"title": "", "url": "https://a.example", "snippet": ""}
    ]
    message = {"type": "message", "content": [None, {"type": "output_text", "text": "Yes."}]}
    output = [
        None,
        {"type": "message", "content": None},
        {"type": "search_results", "results": None},
        message,
    ]
    perplexity.script(
        "create", Script(200, {"id": "resp_1", "status": "completed", "output": output, "usage": None})
    )
    result = await product.call("sonar_ask", question="q")
    assert result["choices"][0]["message"]["content"] == "Yes."
    assert result["usage"]["cost"]["estimated"] is True
    assert result["usage"]["cost"]["total_cost"] == pytest.approx(await product.spent() - 0.005)


async def test_retries_back_off_and_end(perplexity, product):
    perplexity.script("search", *[Script(503)] * 10)
    assert (await product.error("perplexity_search", query="q"))["code"] == "upstream_error"
    assert len(perplexity.requests) == 4
    assert product.clock.slept == sorted(product.clock.slept)
    assert await product.spent() == 0


async def test_waiting_out_429s_is_bounded_by_time(perplexity, product):
    perplexity.improvise = lambda _: Script(429, headers={"retry-after": "4"})
    error = await product.error("sonar_ask", question="q")
    assert (error["code"], error["retry_after_s"]) == ("rate_limited", 4)
    assert len(perplexity.requests) == 8
    assert (await product.call("server_metrics"))["upstream"] == {"requests": 8, "retries": 7, "throttled": 8}


async def test_a_create_that_never_connected_is_retried_and_costs_nothing(start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        product = await start(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        error = await product.error("sonar_ask", question="q")
    assert "nothing was sent" in error["message"]
    assert (await product.call("server_metrics"))["upstream"]["requests"] == 4
    assert await product.spent() == 0


async def test_one_connection_serves_call_after_call(perplexity, product):
    for number in range(5):
        await product.call("perplexity_search", query=f"tidal {number}")
    assert perplexity.connections == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(None, 1), ("2.5", 2.5), ("-4", 0), ("nan", 1), ("soon", 1), ("Mon, 01 Jan 2001 00:00:00 GMT", 0)],
)
def test_retry_after(header, seconds):
    assert failures.retry_after(header) == seconds


@given(st.text())
def test_any_retry_after_is_a_wait(header):
    assert 0 <= failures.retry_after(header) < float("inf")


async def test_an_error_keeps_the_parameter_and_the_request_id(perplexity, product):
    body = {"error": {"message": "unknown field", "type": "invalid_request", "param": "tools[0].x"}}
    perplexity.script("create", Script(400, body, {"x-request-id": "abc-123"}))
    error = await product.error("sonar_ask", question="q")
    assert (error["status"], error["param"], error["request_id"]) == (400, "tools[0].x", "abc-123")


async def test_a_bare_400_names_its_possible_causes_and_blames_no_id(perplexity, product):
    first = await product.call("responses_create", input="tidal")
    perplexity.script("create", Script(400, {"error": {"message": "invalid request"}}))
    error = await product.error("responses_create", input="more", previous_response_id=first["id"])
    assert (error["code"], "without saying why" in error["message"]) == ("invalid_arguments", True)


@pytest.mark.parametrize(
    ("fault", "advice", "wrong_advice"),
    [
        (Script(424), "MCP server", "again"),
        (Script(405), "PERPLEXITY_BASE_URL", "again"),
        (
            stream({"type": "error", "error": {"message": "Busy", "type": "overloaded"}}),
            "try again",
            "Rephrase",
        ),
    ],
)
async def test_the_advice_fits_the_failure(fault, advice, wrong_advice, perplexity, product):
    perplexity.script("create", fault)
    message = (await product.error("sonar_ask", question="q"))["message"]
    assert (advice in message, wrong_advice in message, await product.spent()) == (True, False, 0)
