"""Gives one set of calls to Perplexity's own server and to `PERPLEXITY_COMPAT=official`, on the simulator.

    python -m benchmarks.compat

It compares the tools' schemas, the requests sent upstream and the results, and exits with status 1 if any
differ. Only the wording of descriptions and of errors is left out.
"""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rivals import OURS, official, table
from perplexity_agent.testing import Script, Simulator

QUESTION = [{"role": "user", "content": "How efficient are heat pumps?"}]
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    *QUESTION,
    {"role": "assistant", "content": "Very."},
    {"role": "user", "content": "And in the cold?"},
]
FILTERS = {"search_recency_filter": "year", "search_domain_filter": ["-spam.example"]}
CALLS = [
    ("defaults", "perplexity_search", {"query": "heat pumps"}, None),
    ("options", "perplexity_search", {"query": "tidal", "max_results": 2, "country": "GB", **FILTERS}, None),
    ("no results", "perplexity_search", {"query": "nothing"}, ("search", Script(results=[]))),
    ("out of range", "perplexity_search", {"query": "tidal", "max_tokens_per_page": 4000}, None),
    ("defaults", "perplexity_ask", {"messages": QUESTION}, None),
    ("options", "perplexity_ask", {"messages": CONVERSATION, "search_context_size": "low", **FILTERS}, None),
    ("no sources", "perplexity_ask", {"messages": CONVERSATION}, ("create", Script(text="Yes.", results=[]))),
    ("refused upstream", "perplexity_ask", {"messages": CONVERSATION[:2]}, ("create", Script(status=400))),
    ("no messages", "perplexity_ask", {}, None),
    ("options", "perplexity_reason", {"messages": QUESTION, **FILTERS}, None),
    ("defaults", "perplexity_research", {"messages": QUESTION}, None),
]
_ASKED = ("query", "max_results", "max_tokens_per_page", "country", *FILTERS, "input", "tools")


def outline(schema):
    """What a program relies on. The official server declares its whole numbers as numbers."""
    kind = schema["type"].replace("integer", "number")
    inner = {name: outline(each) for name, each in schema.get("properties", {}).items()}
    items = schema.get("items") and outline(schema["items"])
    return kind, inner, items, *(schema.get(word) for word in ("required", "enum", "minimum", "maximum"))


def asked(request):
    return {name: request.body.get(name) for name in _ASKED}, request.body.get(
        "effort", request.body.get("preset")
    )


async def observe(rival, store, **settings):
    seen = {}
    with Simulator() as simulator:
        server = await rival.start(simulator.url, simulator.key, store, **settings)
        for tool in (await server.request("tools/list"))["result"]["tools"]:
            if tool["name"].startswith("perplexity_"):
                schemas = outline(tool["inputSchema"]), outline(tool["outputSchema"])
                seen[tool["name"], "listing"] = schemas, tool["annotations"]
        for case, tool, arguments, script in CALLS:
            if script:
                simulator.script(*script)
            earlier = len(simulator.requests)
            result = (await server.begin(tool, **arguments))["result"]
            sent = [asked(request) for request in simulator.requests[earlier:] if request.method == "POST"]
            if failed := result.pop("isError", False):
                result["content"] = [block["type"] for block in result["content"]]
            seen[tool, case] = sent, failed, result
        await server.close()
    return seen


async def main():
    with TemporaryDirectory() as folder:
        theirs = await observe(official(), Path(folder, "store.db"))
        ours = await observe(OURS, Path(folder, "store.db"), compat="official")
    table(
        ["Tool", "Case", ""],
        [[*key, "same" if ours.get(key) == theirs[key] else "DIFFERS"] for key in theirs],
    )
    for key in theirs:
        if ours.get(key) != theirs[key]:
            print(*key, f"\n  official: {theirs[key]}\n  ours:     {ours.get(key)}")
    return ours != theirs


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
