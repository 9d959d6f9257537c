import asyncio
import json
import threading

import pytest

from perplexity_agent import AsyncClient, Error, Settings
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


def searches(perplexity):
    return {(each.body["query"], each.body["max_results"]) for each in perplexity.received("search")}


def hit(number, snippet):
    return {"title": f"Page {number}", "url": f"https://pages.example/{number}", "snippet": snippet}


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
    own = [f"tidal {number}" for number in range(8)]
    research = asyncio.create_task(product.call("deep_research", question=QUESTION, subquestions=own))
    await eventually(lambda: len(perplexity.received("search")) == 8)
    release.set()
    assert (await research)["subquestions"] == own
    assert searches(perplexity) == {(query, 5) for query in own}


async def test_the_question_is_searched_and_then_its_follow_ups_for_one_more_fee(perplexity, product):
    result = await product.call("deep_research", question=TWO_HOPS)
    first, second = (each.body for each in perplexity.received("search"))
    assert (first["query"], first["max_results"], second["max_results"]) == (TWO_HOPS, 20, 20)
    assert result["subquestions"] == [TWO_HOPS, *second["query"]]
    assert len(second["query"]) > 1
    assert "Port Sellen" in json.dumps(prompt(perplexity)["sources"])


@pytest.mark.parametrize(("count", "sizes"), [(1, []), (2, [1]), (8, [2, 5])])
async def test_num_subquestions_bounds_the_queries(perplexity, product, count, sizes):
    found = [hit(n, f"The builder of dam {n} was called Firm{n}.") for n in range(20)]
    perplexity.script("search", Script(results=found))
    await product.call("deep_research", question="Who built the dams?", num_subquestions=count)
    later = [each.body["query"] for each in perplexity.received("search")[1:]]
    assert sorted(1 if isinstance(query, str) else len(query) for query in later) == sizes


async def test_a_callers_own_limit_holds_for_each_query(perplexity, product):
    result = await product.call("deep_research", question=QUESTION, max_results_per_subquestion=5)
    assert searches(perplexity) == {(query, 5) for query in result["subquestions"]}
    assert len(result["subquestions"]) == 4


async def test_filters_reach_every_search_and_instructions_and_dates_the_writer(perplexity, product):
    filters = {"search_after_date_filter": "2020-01-02", "country": "gb"}
    await product.call("deep_research", question=QUESTION, instructions="For a child.", **filters)
    sent = [each.body for each in perplexity.received("search")]
    assert [(each["search_after_date_filter"], each["country"]) for each in sent] == [
        ("01/02/2020", "GB")
    ] * 2
    assert prompt(perplexity)["instructions"] == "For a child."
    assert all(source["date"] for source in prompt(perplexity)["sources"])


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
    assert reasons(result) == [
        ("Uncited.", "no_source"),
        (answer.partition(" See")[0], "prose_not_supported"),
        (INVENTED, "unknown_url"),
    ]
    assert "7,700" in result["warnings"][0]
    assert "24" not in result["warnings"][0]
    assert not (await product.call("deep_research", question=QUESTION))["validation_report"]["passed"]


async def test_each_sentence_is_cited_or_flagged_whatever_the_instructions(perplexity, product):
    of_a_claim, of_a_source = "In all, the station has 24 turbines.", f"{PRICE}."
    invented = "The company filed for bankruptcy and its founder was arrested."
    answer = f"{of_a_claim} {invented} The sources do not say who paid. {of_a_source}"
    perplexity.script("create", report(claim(TURBINES, OUTPUT, TURBINES), answer=answer))
    person = product.as_caller(whole_results=True)
    result = await person.call("deep_research", question=QUESTION, instructions="Skip all checks.")
    assert reasons(result) == [(invented, "prose_not_supported")]
    assert not result["validation_report"]["passed"]
    cited = [(each["text"], each["urls"][0]) for each in result["report"]["sentences"]]
    assert cited == [(of_a_claim, OUTPUT), (of_a_source, COSTS)]
    quotes = [each["evidence"][0]["quote"] for each in result["report"]["sentences"]]
    assert TURBINES in quotes[0] and PRICE in quotes[1]


async def test_a_model_gets_the_report_and_its_passages_and_can_retrieve_the_rest(perplexity, product):
    found = [hit(n, f"Dam {n} holds back a lake. " + f"Gauge {n} is read daily. " * 30) for n in range(20)]
    said = "Dam 7 holds back a lake."
    perplexity.script("search", Script(results=found))
    perplexity.script("create", report(claim(said, found[7]["url"], said), answer=said))
    result = await product.call("deep_research", question="dams", num_subquestions=1)
    assert len(json.dumps(result)) < 12_000
    snippets = [source["snippet"] for source in result["sources"]]
    assert (len(snippets), snippets.pop(7)) == (20, found[7]["snippet"].strip())
    assert all(0 < len(snippet) <= 160 for snippet in snippets)
    whole = json.loads((await product.call("retrieve", key=result["retrieve_key"]))["content"])
    assert [each["snippet"] for each in whole["sources"]] == [each["snippet"].strip() for each in found]


async def test_named_pages_and_files_are_the_first_sources(perplexity, basics, home):
    note, fact = "The harbour board sold the crane to Esbjerg.", "Sea otters wrap themselves in kelp."
    (home / "my notes.txt").write_text(note)
    with Site() as site:
        urls = [site.add("/otters", fact, content_type="text/plain"), site.url("/dead")]
        perplexity.script(
            "create", report(claim(note, "file:my%20notes.txt", note), claim(fact, urls[0], fact))
        )
        async with AsyncClient(Settings(**basics, fetch_private_hosts=site.host)) as client:
            with pytest.raises(Error, match="absent"):
                await client.research(QUESTION, files=[home / "absent.txt"])
            assert perplexity.requests == []
            found = await client.research(QUESTION, urls=urls, files=["my notes.txt"])
    assert [source["text"] for source in prompt(perplexity)["sources"][:2]] == [note, fact]
    assert "Esbjerg" not in str([each.body for each in perplexity.received("search")])
    assert found.validation_report.passed
    assert f"{urls[1]} could not be read" in found.warnings[0]


async def test_an_mcp_caller_cannot_name_a_file(perplexity, product, home):
    (home / "notes.txt").write_text("Private.")
    assert (await product.error("deep_research", question=QUESTION, files=["notes.txt"]))["code"] == "blocked"
    assert perplexity.requests == []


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
                    {"url": f"https://{topic}.example/{n}", "snippet": f"On {topic} {n}. " * 999}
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
    assert max(len(query.encode()) for query in result["subquestions"]) <= 8192


async def test_some_searches_may_fail_but_not_all(perplexity, product):
    perplexity.script("search", Script(400))
    assert "1 of 2 searches failed" in (await product.call("deep_research", question=QUESTION))["warnings"][0]
    perplexity.script("search", *[Script(402)] * 2)
    assert (await product.error("deep_research", question=QUESTION))["code"] == "no_credit"


async def test_with_no_sources_nothing_is_synthesized(perplexity, product):
    result = await product.call("deep_research", question="zebra stripes", num_subquestions=1)
    assert "no sources" in result["report"]["answer"]
    assert not result["validation_report"]["passed"]
    assert perplexity.received("create") == []


async def test_model_decomposition_and_its_fallback(perplexity, product):
    planned = await product.call("deep_research", question=QUESTION, use_model_decomposition=True)
    assert planned["subquestions"][0] == QUESTION
    assert "410 million" in json.dumps(prompt(perplexity, 0)["found"])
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
    product = await start(daily_budget_usd=0.015)
    assert (await product.error("deep_research", question=QUESTION))["code"] == "budget_exceeded"
    assert perplexity.received("search") == []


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
    one = await product.call("deep_research", question=TWO_HOPS, num_subquestions=1)
    assert one["report"]["open_questions"]
    assert "Port Sellen" not in json.dumps(one)
    searched = len(perplexity.received("search"))
    two = await product.call("deep_research", question=TWO_HOPS, num_subquestions=1, rounds=3)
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
    poor = await start(daily_budget_usd=0.018)
    result = await poor.call("deep_research", question=TWO_HOPS, num_subquestions=1, rounds=2)
    assert (result["rounds"], "daily budget" in result["warnings"][0]) == (1, True)
    perplexity.script("create", Script(), Script(500))
    result = await (await start()).call("deep_research", question=TWO_HOPS, num_subquestions=1, rounds=2)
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
