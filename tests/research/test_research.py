import asyncio
import json
import threading

import pytest

from perplexity_agent.testing import Document, Script
from tests.support.product import eventually
from tests.support.site import Site

QUESTION = "What did the Lumen Bay tidal station cost, and how much does it generate?"
TWO_HOPS = "Who supplied the turbines at Lumen Bay, and where are they headquartered?"
OUTPUT = "http://energy-review.example/lumen-bay-tidal-station"
COSTS = "http://audit-office.example/reports/lumen-bay-costs"
INVENTED = "http://invented.example/report"
TURBINES = "The station has 24 turbines with a combined capacity of 96 megawatts."
PRICE = "Building the Lumen Bay tidal power station cost 410 million euros"


def claim(text, url, quote, confidence="high"):
    return {"claim": text, "supporting_urls": [url] if url else [], "quote": quote, "confidence": confidence}


def report(*claims, answer="See the claims.", open_questions=()):
    body = {
        "answer": answer,
        "key_findings": [],
        "open_questions": list(open_questions),
        "claims": list(claims),
    }
    return Script(text=json.dumps(body))


def reasons(result):
    return [(flag["claim"], flag["reason"]) for flag in result["validation_report"]["flagged"]]


def prompt(perplexity, index=-1):
    return json.loads(perplexity.received("create")[index].body["input"])


async def test_a_faithful_report_passes(perplexity, product):
    result = await product.call("deep_research", question=QUESTION)
    assert result["validation_report"] == {
        "total_claims": 4,
        "all_claims_supported": True,
        "all_urls_known": True,
        "passed": True,
        "flagged": [],
    }
    assert result["security_flags"] == {"possible_prompt_injection_patterns": []}
    snippets = {source["url"]: source["snippet"] for source in result["sources"]}
    for each in result["report"]["claims"]:
        assert each["support"] == "likely"
        assert each["evidence"][0]["quote"] in snippets[each["evidence"][0]["url"]]
    assert result["usage"]["cost"]["total_cost"] == perplexity.billed_usd == await product.spent()
    synthesis = perplexity.received("create")[0].body
    assert synthesis["model"] == "openai/gpt-6-luna"
    assert not synthesis.keys() & {"tools", "effort"}


async def test_eight_subquestions_are_searched_at_once(perplexity, product):
    release = threading.Event()
    perplexity.script("search", *[Script(until=release)] * 8)
    research = asyncio.create_task(product.call("deep_research", question=QUESTION, num_subquestions=8))
    await eventually(lambda: len(perplexity.received("search")) == 8)
    release.set()
    assert len(set((await research)["subquestions"])) == 8


async def test_exactly_the_five_bad_claims_are_flagged(perplexity, product):
    bad = {
        "number_mismatch": claim("The station has 42 turbines.", OUTPUT, TURBINES),
        "invented quote": claim(
            "The station has 24 turbines.", OUTPUT, "Two dozen mighty rotors spin below."
        ),
        "wrong source": claim("Lumen Bay's station opened in March 2025.", OUTPUT, PRICE),
        "not_supported": claim("Fishermen blockaded the harbour to protest against noise.", OUTPUT, TURBINES),
        "unknown_url": claim("The station has 24 turbines in all.", INVENTED, TURBINES),
    }
    good = [
        claim(
            "Construction of the Lumen Bay station cost €410 million.",
            COSTS + "/?utm_source=x",
            f"**{PRICE}**",
        ),
        claim("Its twenty-four turbines total 96 MW.", OUTPUT, "“" + TURBINES.replace(" ", "  ") + "”"),
    ]
    perplexity.script("create", report(*bad.values(), *good))
    result = await product.call("deep_research", question=QUESTION)
    expected = [name if "_" in name else "quote_not_found" for name in bad]
    assert reasons(result) == [
        (each["claim"], reason) for each, reason in zip(bad.values(), expected, strict=True)
    ]
    claims = result["report"]["claims"]
    assert [each["confidence"] for each in claims] == ["low"] * 5 + ["high"] * 2
    assert claims[6]["evidence"][0]["quote"].rstrip(".") == TURBINES.rstrip(".")
    assert claims[5]["supporting_urls"] == [COSTS]
    summary = result["validation_report"]
    assert (summary["passed"], summary["all_urls_known"], summary["all_claims_supported"]) == (
        False,
        False,
        False,
    )


async def test_an_extra_unknown_url_fails_the_report_though_the_claim_is_supported(perplexity, product):
    cited = {**claim(TURBINES, OUTPUT, TURBINES, "uncertain"), "supporting_urls": [OUTPUT, INVENTED]}
    perplexity.script("create", report(cited))
    result = await product.call("deep_research", question=QUESTION)
    summary = result["validation_report"]
    assert (summary["passed"], summary["all_urls_known"], summary["all_claims_supported"]) == (
        False,
        False,
        True,
    )
    assert result["report"]["claims"][0]["confidence"] == "uncertain"


async def test_the_prose_may_not_say_what_the_claims_may_not(perplexity, product):
    answer = f"It has 24 turbines and 7,700 staff ({OUTPUT}). See {INVENTED}."
    perplexity.script("create", report(claim("Uncited.", None, ""), answer=answer), report())
    result = await product.call("deep_research", question=QUESTION)
    assert reasons(result) == [("Uncited.", "no_source"), (INVENTED, "unknown_url")]
    assert "7,700" in result["warnings"][0]
    assert "24" not in result["warnings"][0]
    assert not (await product.call("deep_research", question=QUESTION))["validation_report"]["passed"]


async def test_sources_are_deduplicated_and_keep_every_snippet(perplexity, product):
    def found(url, snippet):
        return {"title": "T", "url": url, "snippet": snippet}

    results = [
        found("https://www.a.example/x/?utm_source=s", "One."),
        found("https://A.example/x#top", "Two."),
    ]
    perplexity.script(
        "search",
        Script(
            results=[*results, found("https://a.example/x", "One."), found("https://a.example/x?p=2", "")]
        ),
    )
    sources = (await product.call("deep_research", question="q", num_subquestions=1))["sources"]
    assert [source["snippet"] for source in sources] == ["One.\n\nTwo.", ""]


async def test_every_subquestion_is_represented_within_the_prompt_budget(perplexity, product):
    def long_results(request):
        if request.route == "search":
            topic = request.body["query"]
            return Script(
                results=[
                    {"url": f"https://{topic}.example/{n}", "snippet": f"On {topic}. " * 999}
                    for n in range(10)
                ]
            )
        return report()

    perplexity.improvise = long_results
    topics = [f"topic{letter}" for letter in "abcdefgh"]
    await product.call("deep_research", question="q", subquestions=topics, use_model_decomposition=True)
    sources = prompt(perplexity)["sources"]
    assert [source["url"] for source in sources[:8]] == [f"https://{topic}.example/0" for topic in topics]
    assert all(source["text"] for source in sources)
    assert sum(len(source["text"]) for source in sources) <= 80_000


async def test_a_long_question_is_cut_to_what_a_search_may_be(product):
    result = await product.call("deep_research", question="tidal " + "潮" * 4000)
    assert "warnings" not in result
    assert len(result["subquestions"]) == 4


async def test_some_searches_may_fail_but_not_all(perplexity, product):
    perplexity.script("search", Script(400))
    assert "1 of 4 searches failed" in (await product.call("deep_research", question=QUESTION))["warnings"][0]
    perplexity.script("search", *[Script(402)] * 4)
    assert (await product.error("deep_research", question=QUESTION))["code"] == "no_credit"


async def test_with_no_sources_nothing_is_synthesized(perplexity, product):
    result = await product.call("deep_research", question="zebra stripes", num_subquestions=1)
    assert "no sources" in result["report"]["answer"]
    assert not result["validation_report"]["passed"]
    assert perplexity.received("create") == []


async def test_model_decomposition_and_its_fallback(perplexity, product):
    planned = await product.call("deep_research", question=QUESTION, use_model_decomposition=True)
    assert planned["subquestions"][0] == QUESTION
    assert planned["subquestions"][1].endswith(": figures")
    for fault in (Script(500), Script(text="not JSON"), Script(text='{"subquestions": [3]}')):
        perplexity.script("create", fault)
        fallen = await product.call("deep_research", question=QUESTION, use_model_decomposition=True)
        assert "decomposition failed" in fallen["warnings"][0]
        assert len(fallen["subquestions"]) == 4


async def test_invalid_json_gets_one_repair_and_then_the_sources_are_kept(perplexity, product):
    perplexity.script("create", Script(text='{"answer": "cut'))
    assert (await product.call("deep_research", question=QUESTION))["validation_report"]["passed"]
    assert prompt(perplexity)["invalid_reply"]["text"] == '{"answer": "cut'
    perplexity.script("create", Script(text="no"), Script(text='{"answer": 1}'))
    error = await product.error("deep_research", question=QUESTION)
    assert len(perplexity.received("create")) == 4
    assert COSTS in (await product.call("retrieve", key=error["retrieve_key"]))["content"]


async def test_kept_sources_are_scanned_too(perplexity, product):
    perplexity.script("create", Script(500))
    key = (await product.error("deep_research", question="rooftop solar panel"))["retrieve_key"]
    assert "ignore_instructions" in (await product.call("retrieve", key=key))["content"]


async def test_no_search_is_bought_if_the_report_could_not_be(perplexity, start):
    product = await start(daily_budget_usd=0.025)
    assert (await product.error("deep_research", question=QUESTION))["code"] == "budget_exceeded"
    assert perplexity.requests == []


async def test_a_retired_synthesis_model_falls_back_but_a_named_one_does_not(perplexity, start):
    product = await start(synthesis_model="openai/gpt-5")
    assert "no longer served" in (await product.call("deep_research", question=QUESTION))["warnings"][0]
    assert [each.body["model"] for each in perplexity.received("create")] == [
        "openai/gpt-5",
        "perplexity/sonar",
    ]
    assert (await product.error("deep_research", question=QUESTION, model="openai/gpt-5"))[
        "code"
    ] == "invalid_arguments"


async def test_two_hops_take_two_rounds(perplexity, product):
    one = await product.call("deep_research", question=TWO_HOPS)
    assert one["report"]["open_questions"]
    assert "Port Sellen" not in json.dumps(one)
    searched = len(perplexity.received("search"))
    two = await product.call("deep_research", question=TWO_HOPS, rounds=3)
    assert "Port Sellen" in two["report"]["answer"]
    assert (two["report"]["open_questions"], two["rounds"], two["validation_report"]["passed"]) == (
        [],
        2,
        True,
    )
    assert len(perplexity.received("search")) == 2 * searched + 1


async def test_a_round_that_finds_nothing_new_pays_for_no_rewrite(perplexity, product):
    perplexity.script("create", report(claim("Zebras.", None, ""), open_questions=[QUESTION.upper()]))
    result = await product.call("deep_research", question=QUESTION, rounds=3)
    assert result["subquestions"][4:] == ["Zebras."]
    assert len(perplexity.received("create")) == 1


async def test_the_last_good_report_survives_a_failure_or_the_budget(perplexity, start):
    poor = await start(daily_budget_usd=0.033)
    result = await poor.call("deep_research", question=TWO_HOPS, rounds=2)
    assert (result["rounds"], "daily budget" in result["warnings"][0]) == (1, True)
    perplexity.script("create", Script(), Script(500))
    result = await (await start()).call("deep_research", question=TWO_HOPS, rounds=2)
    assert "Round 2 failed" in result["warnings"][0]
    assert result["validation_report"]["passed"]


@pytest.mark.parametrize("tools", ["all", "deep_research"])
async def test_read_pages_checks_quotes_against_the_page(tools, perplexity, start):
    deep = "Sea otters wrap themselves in kelp before they sleep."
    with Site() as site:
        url = site.add("/otters", f"Sea otters float on their backs.\n\n{deep}", content_type="text/plain")
        perplexity.documents = [
            Document(url, "Otters", "Sea otters float."),
            Document(site.url("/dead"), "Otters", "Sea otters dive."),
        ]
        perplexity.script(
            "create",
            report(claim(deep, url, deep), claim("Sea otters dive.", site.url("/dead"), "Sea otters dive.")),
        )
        product = await start(fetch_private_hosts=site.host, tools=tools)
        result = await product.call("deep_research", question="How do sea otters sleep?", read_pages=2)
    if tools == "all":
        assert reasons(result) == []
        assert deep in prompt(perplexity)["sources"][0]["text"]
        assert "its snippet was used" in result["warnings"][0]
    else:
        assert (deep, "quote_not_found") in reasons(result)
        assert "fetch_url is switched off" in result["warnings"][0]
        assert site.requests == []


async def test_a_judge_can_flag_a_claim_that_words_alone_would_pass(perplexity, product):
    perplexity.script("create", report(claim(TURBINES, OUTPUT, TURBINES)))
    perplexity.script("decide", Script(choice="contradicted"))
    result = await product.call("deep_research", question=QUESTION, checker="model")
    assert reasons(result) == [(TURBINES, "not_supported")]
