"""What a program does with the product. The recorder does it to the release, and the tests to this code."""

import asyncio
import json
import logging
import re
import sqlite3
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path

import click
from click.testing import CliRunner

from tests.release.upstream import COST, HISTORY, OUTPUT, PAGES, html
from tests.support.process import COMMAND, Server, environment

FIXTURES = Path(__file__).parent / "fixtures"
SITE = "http://SITE"
"""Stands for the loopback site, whose port differs from run to run."""
QUESTION = "What did the Lumen Bay station cost?"
SHOP = """
def stock(sku: str) -> dict:
    with open("functions.log", "a") as log:
        print(sku, file=log)
    return {"sku": sku, "left": 4}
registry = {"stock": stock}
"""
CLAIMS = [
    {"claim": COST, "urls": [f"{SITE}/cost"]},
    {"claim": OUTPUT, "source_text": f"{HISTORY} {OUTPUT}"},
]
DOUBTFUL_CLAIMS = [
    {"claim": COST.replace("410", "950"), "urls": [f"{SITE}/cost"]},
    {"claim": OUTPUT, "urls": [f"{SITE}/gone"]},
]
SCHEMA = {"type": "json_schema", "json_schema": {"name": "count", "schema": {"type": "object"}}}
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Where is Lumen Bay?"},
    {"role": "assistant", "content": "In the north."},
    {"role": "user", "content": QUESTION},
]
FILTERS = {"search_domain_filter": ["-spam.example"], "search_recency_filter": "month"}
OWN_SEARCHES = {"question": QUESTION, "subquestions": ["Lumen Bay cost"], "max_results_per_subquestion": 2}
FUNCTION_ROUNDS = {
    "input": "Are both in stock?",
    "model": "openai/gpt-6-luna",
    "auto_execute_functions": True,
}
TOOL_CALLS = {
    "search": ("perplexity_search", {"query": "Lumen Bay"}),
    "search with filters": (
        "perplexity_search",
        {
            "query": "Lumen Bay",
            "max_results": "2",
            "max_tokens_per_page": 256,
            "search_domain_filter": "https://a.example, b.example",
            "search_after_date_filter": "2026-01-02",
            "last_updated_before_filter": "3/4/2026",
            "search_language_filter": ["en"],
            "country": "gb",
            "search_type": "FAST",
        },
    ),
    "people": ("people_search", {"query": "Lumen Bay engineers", "max_results": 1}),
    "ask": ("sonar_ask", {"question": QUESTION}),
    "ask a model": (
        "sonar_ask",
        {
            "question": "And its output?",
            "model": "anthropic/claude-x",
            "system_prompt": "Be brief.",
            **FILTERS,
        },
    ),
    "ask for JSON": (
        "sonar_ask",
        {"question": "Count.", "response_format": SCHEMA, "reasoning": {"effort": "low"}},
    ),
    "ask, cut short": ("sonar_ask", {"question": "An incomplete one", "max_output_tokens": 20}),
    "converse": ("ask_perplexity", {"model": "sonar-pro", "messages": CONVERSATION}),
    "research, own searches": ("deep_research", OWN_SEARCHES | FILTERS | {"model": "sonar"}),
    "research, two rounds": ("deep_research", OWN_SEARCHES | {"rounds": 2, "read_pages": 1}),
    "research, no sources": ("deep_research", {"question": "nothing", "num_subquestions": 1}),
    "verify": ("verify_claims", {"claims": CLAIMS + DOUBTFUL_CLAIMS}),
    "respond": (
        "responses_create",
        {"input": "Tides?", "instructions": "Be brief.", "tools": [{"type": "web_search"}], "max_steps": 2},
    ),
    "respond with events": ("responses_create", {"input": CONVERSATION, "preset": "low", "stream": True}),
    "respond with functions": ("responses_create", FUNCTION_ROUNDS),
    "function": ("registered_function_call", {"name": "stock", "arguments": {"sku": "bolt"}}),
    "finance": ("finance_search", {"query": "Price?", "tickers": "LUMN", "categories": ["quote"]}),
    "fetch": ("fetch_url", {"urls": [f"{SITE}/cost", f"{SITE}/gone"]}),
    "fetch passages": ("fetch_url", {"url": f"{SITE}/history", "query": "barrage"}),
    "unknown argument": ("perplexity_search", {"query": "tides", "max_result": 3}),
    "argument out of range": ("deep_research", {"question": QUESTION, "rounds": 4}),
    "bad key": ("perplexity_search", {"query": "status 401"}),
    "no credit": ("perplexity_search", {"query": "status 402"}),
    "bad request": ("perplexity_search", {"query": "status 400"}),
    "over the budget": (
        "sonar_ask",
        {"question": QUESTION, "model": "openai/x", "max_output_tokens": 128_000},
    ),
    "sandbox": ("responses_create", {"input": "Run it.", "tools": [{"type": "sandbox"}]}),
    "every page failed": ("fetch_url", {"url": f"{SITE}/gone"}),
    "unknown key": ("retrieve", {"key": "absent"}),
    "unknown job": ("job_wait", {"job_id": "job_absent"}),
    "unknown response": ("responses_retrieve", {"response_id": "../absent"}),
}
# What these cost is ours to change, so they come after the calls that report the spend.
LAST_TOOL_CALLS = {
    "verify, judged": ("verify_claims", {"claims": CLAIMS, "checker": "model"}),
    "research": ("deep_research", {"question": QUESTION}),
    "failed run": ("sonar_ask", {"question": "A refusal"}),
    "server error": ("perplexity_search", {"query": "status 500"}),
}
COMMAND_LINES = [
    ["search", "Lumen", "Bay", "-n", "2", "--after", "2026-01-02", "-d", "a.example", "--fast", "--json"],
    ["ask", QUESTION, "-m", "low", "-s", "Be brief.", "--recency", "week", "--json"],
    ["research", QUESTION, "--subquestion", "Lumen Bay cost", "-o", "report.md", "--json"],
    ["fetch", f"{SITE}/cost", "-q", "bank", "--json"],
    ["verify", "draft.md", "--json"],
    ["call", "people_search", '{"query": "Lumen Bay engineers"}'],
    ["usage", "--days", "3", "--json"],
    ["jobs", "--json"],
    ["token", "add", "robot", "--budget", "2", "--tools", "fetch_url"],
    ["token", "list", "--json"],
    ["token", "revoke", "robot"],
    ["search", "Lumen", "Bay"],
    ["search", "status 401", "--json"],
    ["search", "tides", "-n", "99", "--json"],
    ["jobs", "wait", "job_absent"],
    ["verify", "absent.md"],
    ["watch", "--once"],
    ["serch"],
]
DRAFT = f"""{COST} [1] Its twelve turbines supply 99,000 homes ([report]({SITE}/output)).

A bridge was [planned]({SITE}/gone) too, across the mouth of the bay.

[1]: {SITE}/cost
"""
_VARYING = {
    r"\bjob_[0-9a-f]{32}\b": "JOB",
    r'(?<="retrieve_key": ")[^"]+|(?<="key": ")[^"]+': "KEY",
    r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|\+00:00)": "TIME",
    r"(?<=UTC, in )[^.]+": "A WHILE",
    r'(?<="today": ")[^"]+|(?<="by_day": \{")[^"]+': "TODAY",
    r'(?:(?<=_s": )|(?<=_ms": ))[\d.]+': '"DURATION"',
}


def load(name):
    return json.loads((FIXTURES / name).read_text("utf-8"))


def located(value, site):
    return json.loads(json.dumps(value).replace(SITE, site.url("")))


def normalised(value, site):
    """Without the ids, times and port that differ from run to run."""
    text = json.dumps(value).replace(site.url(""), SITE).replace(site.host, "SITE")
    for pattern, name in _VARYING.items():
        text = re.sub(pattern, name, text)
    return json.loads(text)


def settings(perplexity, site, store):
    return {
        "api_key": perplexity.key,
        "base_url": perplexity.url,
        "store_path": store,
        "fetch_private_hosts": site.host,
        "rate_burst": 1000,
        "max_retries": 0,
    }


@asynccontextmanager
async def serving(chosen):
    """A real stdio server in the working directory, with one registered function."""
    Path("shop.py").write_text(SHOP)
    server = await Server.start([*COMMAND, "--functions", "shop:registry"], environment(**chosen))
    try:
        yield server
    finally:
        await server.close()


async def use_tools(chosen, upstream):
    """The tools' arguments, and by name each call's result with the requests that it sent."""
    calls = {}

    async def call(name, tool, arguments):
        before = len(upstream.sent())
        reply = await asyncio.wait_for(server.begin(tool, **located(arguments, upstream.site)), 60)
        result = json.loads(reply["result"]["content"][0]["text"])
        calls[name] = {"failed": reply["result"].get("isError", False), "result": result}
        # Which prompts these two send is their own affair.
        if tool not in ("deep_research", "verify_claims"):
            calls[name]["sent"] = upstream.sent()[before:]
        return result

    async with serving(chosen | {"max_tool_output_chars": 5000, "daily_budget_usd": 5}) as server:
        listed = (await server.request("tools/list"))["result"]["tools"]
        calls["unknown tool"] = (await server.begin("perplexity_serch"))["error"]["code"]
        for name, (tool, arguments) in TOOL_CALLS.items():
            await call(name, tool, arguments)
        earlier = calls["ask"]["result"]["id"]
        await call("follow up", "sonar_ask", {"question": "And then?", "previous_response_id": earlier})
        await call("snapshot", "responses_retrieve", {"response_id": calls["respond"]["result"]["id"]})
        queued = await call("background", "responses_create", {"input": "Slowly.", "background": True})
        await call("collect", "job_wait", {"job_id": queued["job_id"]})
        await call("cancel too late", "job_cancel", {"job_id": queued["job_id"]})
        cut = await call("truncated", "perplexity_search", {"query": "gauges", "max_results": 1})
        page = await call("first page", "retrieve", {"key": cut["retrieve_key"]})
        await call("last page", "retrieve", {"key": cut["retrieve_key"], "offset": page["next_offset"]})
        await call("passages", "retrieve", {"key": cut["retrieve_key"], "query": "59"})
        await call("metrics", "server_metrics", {})
        endless = await server.call("responses_create", input="An endless one", background=True)
        await call("still running", "job_wait", {"job_id": endless["job_id"], "wait_s": 0})
        await call("cancel", "job_cancel", {"job_id": endless["job_id"]})
        await call("cancelled", "job_wait", {"job_id": endless["job_id"]})
        for name, (tool, arguments) in LAST_TOOL_CALLS.items():
            await call(name, tool, arguments)
    arguments = {tool["name"]: _undescribed(tool["inputSchema"]) for tool in listed}
    return normalised({"arguments": arguments, **calls}, upstream.site)


def _undescribed(schema):
    if not isinstance(schema, dict):
        return schema
    return {
        name: _undescribed(value)
        for name, value in schema.items()
        if not (name == "description" and isinstance(value, str))
    }


def run_command(main, chosen, *words):
    """Its exit status, and its JSON if it prints any. It runs in this process, to save time."""
    root, ours = logging.getLogger(), logging.getLogger("perplexity_agent")
    handlers, levels = root.handlers[:], (root.level, ours.level)
    env = {f"PERPLEXITY_{name.upper()}": str(value) for name, value in chosen.items()}
    try:
        result = CliRunner().invoke(main, words, env=env, catch_exceptions=False)
    finally:
        logging.captureWarnings(False)
        root.handlers[:] = handlers
        root.setLevel(levels[0])
        ours.setLevel(levels[1])
    if words[0] == "watch":
        return {"status": result.exit_code, "lines": list(map(json.loads, result.stdout.splitlines()))}
    if result.stdout and ("--json" in words or words[0] == "call"):
        return {"status": result.exit_code, "result": json.loads(result.stdout)}
    return {"status": result.exit_code}


def use_commands(main, chosen, site):
    """The commands' flags, and the outcome of each command line."""
    Path("draft.md").write_text(located(DRAFT, site))
    outcomes = {" ".join(words): run_command(main, chosen, *located(words, site)) for words in COMMAND_LINES}
    return normalised({"flags": _flags(main, click.Context(main)), **outcomes}, site)


def _flags(command, context):
    flags = {
        flag: "switch" if option.is_flag else "repeatable" if option.multiple else "value"
        for option in command.params
        if isinstance(option, click.Option)
        for flag in option.opts
    }
    names = command.list_commands(context) if isinstance(command, click.Group) else ()
    return flags | {name: _flags(command.get_command(context, name), context) for name in names}


def restore_store(path, site):
    """The released store as it would be a minute after its last process was killed."""
    recorded_at = load("store.json")["recorded_at"]
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript((FIXTURES / "store.sql").read_text("utf-8").replace("SITE", site.host))
        shift = time.time() - 60 - recorded_at
        for table in ("offloads", "response_owners", "messages", "jobs"):
            db.execute(f"UPDATE {table} SET created_at = created_at + ?", (shift,))
        db.execute("UPDATE jobs SET finished_at = finished_at + ?1, lease_until = lease_until + ?1", (shift,))
        db.execute("UPDATE monitors SET due_at = due_at + ?", (shift,))
        for table in ("charges", "daily_spend"):
            db.execute(f"UPDATE {table} SET day = date('now')")


async def use_store(main, chosen, upstream):
    """Reads all that the restored store holds, and takes up its jobs one by one."""
    handles, site, log = load("store.json")["handles"], upstream.site, Path("functions.log")
    found = {
        "ledger": await asyncio.to_thread(run_command, main, chosen, "usage", "--json"),
        "jobs": await asyncio.to_thread(run_command, main, chosen, "jobs", "list", "-n", "99", "--json"),
    }

    async def call(name, tool, **arguments):
        before = len(upstream.bought)
        log.write_text("")
        result = await server.call(tool, **arguments)
        ran = [f"function {line}" for line in log.read_text().splitlines()]
        found[name] = {"result": result, "bought": sorted(upstream.bought[before:] + ran)}

    async with serving(chosen) as server:
        await call("offloaded result", "retrieve", key=handles["retrieve_key"])
        await call("snapshot", "responses_retrieve", response_id=handles["response_id"])
        # With no job id, the call itself has to find its job.
        await call("repeated answer", "sonar_ask", question="Asked twice", model="high")
        await call("repeated research", "deep_research", question="Researched twice", num_subquestions=2)
        for name, job_id in handles["jobs"].items():
            await call(name, "job_wait", job_id=job_id)
    site.add("/history", html(*PAGES["/history"][:2], "The crews now support the station."))
    found["monitors"] = await asyncio.to_thread(run_command, main, chosen, "watch", "--once", "--json")
    return normalised(found, site)
