"""One table of upstream faults, run against our server and Perplexity's own.

    python -m benchmarks.faults

Each case gets a new process with a 2 s timeout, and is followed by a healthy call.
"""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rivals import OURS, memory_mib, official, table
from perplexity_agent.testing import Script, Simulator

KEY = "pplx-" + "f" * 48
PATIENCE_S = 20
HOSTILE = [{"title": "T", "url": "https://a.example/", "snippet": "\x1b[2J\x1b]0;owned\x07 \u202etext"}]
FAULTS = [
    ("search", "One 429", Script(429, headers={"retry-after": "1"})),
    ("search", "One 500", Script(500)),
    ("search", "Connection dropped", Script(delivery="drop")),
    ("search", "401 that echoes the key", Script(401, {"error": {"message": f"Bad key {KEY}"}})),
    ("search", "400 with a 1 MB page", Script(400, b"<p>error</p>" * 90_000)),
    ("search", "Invalid JSON", Script(200, b'{"results": [')),
    (
        "search",
        "Null fields",
        Script(results=[{"title": None, "url": "https://a.example/", "snippet": None}]),
    ),
    ("search", "Terminal escapes", Script(results=HOSTILE)),
    ("search", "2 MB of snippets", Script(results=[{**HOSTILE[0], "snippet": "word " * 400_000}])),
    ("search", "Body stalls", Script(delivery="stall")),
    ("search", "Body drips", Script(delivery="drip")),
    ("search", "512 MiB gzip flood", Script(delivery="flood")),
    ("search", "Reply takes 3 s every time", Script(delay_s=3)),
    ("create", "One 429", Script(429, headers={"retry-after": "1"})),
    ("create", "One 500", Script(500)),
    ("create", "Stream cut short", Script(delivery="cut")),
    ("create", "Stream stalls", Script(delivery="stall")),
    ("create", "Live stream takes 3 s", Script(duration_s=3)),
    ("create", "Run `failed`", Script(outcome="failed")),
    ("create", "Run `incomplete`, with text", Script(outcome="incomplete")),
]


def call(rival, server, route):
    return (
        rival.ask(server, "tidal") if route == "create" else server.begin("perplexity_search", query="tidal")
    )


async def ending(reply):
    """How a call ended, and the text that the model would see."""
    try:
        message = await asyncio.wait_for(reply, PATIENCE_S)
    except TimeoutError:
        return f"no reply in {PATIENCE_S} s", ""
    except ConnectionError:
        return "crash", ""
    result = message.get("result", {"isError": True, "content": [{"text": str(message)}]})
    return "error" if result.get("isError") else "result", result["content"][0]["text"]


async def outcome(rival, route, name, fault):
    with Simulator() as simulator, TemporaryDirectory() as folder:
        simulator.key = KEY
        simulator.script(route, *[fault] * (9 if "every time" in name else 1))
        server = await rival.start(simulator.url, KEY, Path(folder, "store.db"), timeout=2, timeout_ms=2000)
        ended, text = await ending(call(rival, server, route))
        sent, peak = len(simulator.received(route)), 0 if ended == "crash" else memory_mib(server)
        healthy = "create" if route == "search" else "search"
        notes = {
            f"{sent} requests": sent > 1,
            "**leaks the key**": KEY in text,
            "**passes them on**": "\x1b" in text,
            f"{len(text):,} characters": len(text) > 10_000,
            f"{peak:,.0f} MiB": peak > 200,
            "**next call fails**": (await ending(call(rival, server, healthy)))[0] != "result",
        }
        await server.kill()
    return ", ".join([ended, *(note for note, applies in notes.items() if applies)])


async def main():
    rivals, rows = [official(), OURS], []
    for route, name, fault in FAULTS:
        outcomes = [await outcome(rival, route, name, fault) for rival in rivals]
        rows.append(["ask" if route == "create" else route, name, *outcomes])
    table(["Call", "Fault", *(rival.name for rival in rivals)], rows)


if __name__ == "__main__":
    asyncio.run(main())
