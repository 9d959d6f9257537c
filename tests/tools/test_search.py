"""Several queries for one fee, and snippets that are cut to their best passages."""

import pytest

from perplexity_agent.testing import Script

FILLER = "Nothing of interest is said here. " * 60


@pytest.mark.parametrize(
    "asked",
    [
        {"queries": ["tidal station", "heat pumps, cold"]},
        {"queries": '["tidal station", "heat pumps, cold"]', "query": ""},
        {"query": "tidal station", "queries": ["heat pumps, cold", "tidal station"]},
    ],
)
async def test_several_queries_cost_one_fee(asked, perplexity, product):
    result = await product.call("perplexity_search", **asked)
    assert [each.body["query"] for each in perplexity.requests] == [["tidal station", "heat pumps, cold"]]
    assert result["usage"]["cost"]["total_cost"] == await product.spent() == 0.005


@pytest.mark.parametrize(
    ("asked", "words"),
    [({}, "query is required"), ({"query": "a", "queries": list("bcdef")}, "at most 5 queries")],
)
async def test_no_query_or_too_many_are_refused(asked, words, perplexity, product):
    assert words in (await product.error("perplexity_search", **asked))["message"]
    assert perplexity.requests == []


async def test_each_query_counts_against_the_rate_limit(perplexity, product):
    perplexity.search_per_second = 6
    await product.call("perplexity_search", queries=list("abcde"))
    perplexity.search_per_second = None
    await product.call("perplexity_search", queries=list("fghij"))
    assert sum(product.clock.slept) > 0.5


async def test_max_chars_keeps_every_result_and_its_best_passages(perplexity, product):
    snippets = [
        f"{FILLER}The turbines make 254 MW. {FILLER}",
        "Short.",
        FILLER,
        f"{FILLER}涡轮机 turbines turn.",
    ]
    results = [{"url": f"https://a.example/{n}", "snippet": text} for n, text in enumerate(snippets)]
    perplexity.script("search", Script(results=results), Script(results=results))
    found = (await product.call("perplexity_search", query="turbines", max_chars=300))["results"]
    first, short, unmatched, last = kept = [each["snippet"] for each in found]
    assert sum(map(len, kept)) <= 300
    assert ("The turbines make 254 MW." in first, short, "turbines turn." in last) == (True, "Short.", True)
    assert unmatched and FILLER.startswith(unmatched)
    whole = (await product.call("perplexity_search", query="turbines", max_chars=20_000))["results"]
    assert [each["snippet"] for each in whole] == snippets
