"""Holds the simulator to the recordings: given the recorded request, it answers in the recorded shape."""

import json

import httpx2
import pytest

from perplexity_agent.testing import Script
from tests.support.recordings import each, load

# What depends on a prompt cache or on the date of the capture, which the simulator does not imitate.
VARYING = (
    "cache_",
    "effort",
    "preset",
    "server_time",
    ".date",
    ".last_updated",
    ".strict",
    ".tools",
    "paused",
)


@pytest.fixture
def http(perplexity):
    with httpx2.Client(
        base_url=perplexity.url, headers={"authorization": f"Bearer {perplexity.key}"}, verify=False
    ) as client:
        yield client


def shape(value, path=""):
    if isinstance(value, dict):
        tag = f"<{value['type']}>" if path.endswith("output[]") else ""
        found = {entry for key, item in value.items() for entry in shape(item, f"{path}{tag}.{key}")}
    elif isinstance(value, list):
        found = {entry for item in value for entry in shape(item, f"{path}[]")}
    else:
        found = {(path, "number" if type(value) in (int, float) else type(value).__name__)}
    return {entry for entry in found if not any(word in entry[0] for word in VARYING)}


@each(
    "error-400-search*", "error-400-agent*", "error-400-anthropic*", "error-400-[epsu][mrcn]*", "error-403*"
)
def test_it_refuses_what_the_api_refused(name, http):
    request, response = load(name)
    unrecorded = {"model": "anthropic/claude-opus-5", "input": "q"}  # That capture kept no request body.
    reply = http.post(request["path"], json=request["body"] or unrecorded)
    assert reply.status_code == response["status"]
    ours, theirs = reply.json()["error"], response["body"]["error"]
    assert theirs["message"].startswith(ours["message"])
    assert (ours["type"], ours["code"]) == (theirs["type"], theirs["code"])


@pytest.mark.parametrize(
    ("name", "method", "path", "key"),
    [
        ("error-401-search", "POST", "/search", "wrong"),
        ("error-401-models", "GET", "/v1/models", "wrong"),
        ("error-400-malformed-id", "GET", "/v1/agent/nonsense", None),
        ("error-400-cancel-terminal", "POST", f"/v1/agent/resp_{'0' * 36}/cancel", None),
        ("error-404-not-stored", "GET", f"/v1/agent/resp_{'0' * 36}", None),
    ],
)
def test_it_words_other_refusals_as_recorded(name, method, path, key, http):
    reply = http.request(method, path, headers={"authorization": f"Bearer {key}"} if key else {})
    assert reply.json() == load(name)[1]["body"]


@each("search-web", "search-fast", "search-unknown-field", "search-multi-query")
def test_a_search_has_the_recorded_shape(name, http):
    request, response = load(name)
    reply = http.post("/search", json={**request["body"], "query": "tidal power"})
    assert shape(reply.json()) == shape(response["body"])


@each(
    "agent-fast-effort-field", "agent-chain-1", "agent-no-tools", "agent-function-call-1", "background-submit"
)
def test_a_run_has_the_recorded_shape(name, http):
    request, response = load(name)
    reply = http.post("/v1/agent", json={**request["body"], "input": "tidal power"})
    assert shape(reply.json()) == shape(response["body"])


def test_a_failed_run_has_the_recorded_shape(perplexity, http):
    request, response = load("agent-failed-refusal")
    perplexity.script("create", Script(outcome="failed"))
    assert shape(http.post("/v1/agent", json=request["body"]).json()) == shape(response["body"])


def test_a_stream_has_the_recorded_events(http):
    def outline(stream):
        events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith(b"data:")]
        return list(dict.fromkeys((event["type"], frozenset(event) - {"thought"}) for event in events))

    request, response = load("agent-fast-stream")
    reply = http.post(request["path"], json={**request["body"], "input": "tidal power"})
    assert outline(reply.content) == outline(response["body"])
    assert b'"name": "search_web"' in reply.content


@pytest.mark.parametrize(
    "extra",
    [{"messages": []}, {"reasoning": {"depth": 1}}, {"tools": [{"type": "web_search", "country": "US"}]}],
)
def test_an_unknown_agent_field_is_refused_at_any_depth(extra, http):
    reply = http.post("/v1/agent", json={"input": "q", "effort": "fast", **extra})
    assert reply.status_code == 400
    assert "unknown field" in reply.json()["error"]["message"]


def test_the_tier_limit_applies_to_polls_too(perplexity, http):
    perplexity.agent_per_second = 1
    first = http.post("/v1/agent", json={"input": "q", "effort": "fast"})
    replies = [http.get(f"/v1/agent/{first.json()['id']}") for _ in range(5)]
    assert first.headers["x-ratelimit-limit"] == "1"
    assert "1" in [reply.headers.get("retry-after") for reply in replies if reply.status_code == 429]


def test_filters_narrow_the_corpus(http):
    def hosts(**filters):
        results = http.post("/search", json={"query": "tidal station", **filters}).json()["results"]
        return {result["url"].split("/")[2] for result in results}

    assert hosts(search_domain_filter=["audit-office.example"]) == {"audit-office.example"}
    assert "audit-office.example" not in hosts(search_domain_filter=["-audit-office.example"])
    assert hosts(search_after_date_filter="08/21/2026", search_before_date_filter="08/21/2026") == {
        "marine-survey.example"
    }


def test_several_queries_give_one_list_for_one_fee_and_each_counts_against_the_limit(perplexity, http):
    perplexity.search_per_second = 50
    reply = http.post("/search", json={"query": ["tidal station", "heat pumps"], "max_results": 2})
    first, second = (result["snippet"].lower() for result in reply.json()["results"])
    assert "tidal" in first and "heat pump" in second
    assert (perplexity.billed_usd, reply.headers["x-ratelimit-used"]) == (0.005, "2")


def test_an_outage_turns_everything_away_unbilled(perplexity, http):
    perplexity.outage = 529
    assert http.post("/v1/agent", json={"input": "q", "effort": "fast"}).status_code == 529
    assert (perplexity.runs, perplexity.billed_usd) == ({}, 0)


def test_a_cancelled_run_is_billed_for_what_it_read(perplexity, http):
    perplexity.script("create", Script(duration_s=60, reports_usage=True))
    run_id = http.post("/v1/agent", json={"input": "tidal", "effort": "high", "background": True}).json()[
        "id"
    ]
    whole = perplexity.billed_usd
    http.post(f"/v1/agent/{run_id}/cancel")
    reported = http.get(f"/v1/agent/{run_id}").json()["usage"]["cost"]["total_cost"]
    assert 0 < reported == perplexity.billed_usd < whole
