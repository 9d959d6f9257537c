"""Measures one owner's small calls over HTTP while another saturates the server with claim checks.

    python -m benchmarks.neighbours [--seconds 15]

The simulator answers a search in 300 ms, and is reached by name so that the resolver is used. The exit status
is 1 if a call fails or takes a second at the 95th percentile. POSIX only.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.http_load import MODERN, Client, simulator, start_server
from perplexity_agent.server.tokens import TokenFile

HEAVY_CLIENTS = 12
FACT = "The reserve is home to 77 otters."


def heavy_claims():
    chance = random.Random(0)
    words = ["harbour", "ferry", "tide", "cargo", "pilot", "crane", "rose", "fell", "Oslo", "Kiel", "not"]

    def sentence():
        return f"The {' '.join(chance.choices(words, k=9))} was {chance.randint(2, 9999)} in all."

    return [{"claim": sentence(), "source_text": " ".join(sentence() for _ in range(600))} for _ in range(12)]


async def load(url, greedy, modest, seconds):
    claims, numbers = heavy_claims(), count()
    small = {
        "search": lambda n: ("perplexity_search", {"query": f"How efficient are heat pumps? {n}"}),
        "small check": lambda n: (
            "verify_claims",
            {"claims": [{"claim": FACT, "source_text": f"{FACT} {n}"}]},
        ),
    }

    async def saturate():
        client = Client(url, greedy, MODERN)
        client.web.timeout = None
        while (outcome := await client.call("verify_claims", {"claims": claims})) in ("ok", "unfinished"):
            pass
        sys.exit(f"A large check failed: {outcome}")

    async def timed(name, until):
        client, times = Client(url, modest, MODERN), []
        while (sent := time.monotonic()) < until or not times:
            # A free check reports no usage, which the client calls unfinished.
            if (outcome := await client.call(*small[name](next(numbers)))) not in ("ok", "unfinished"):
                sys.exit(f"A {name} failed: {outcome}")
            times.append(time.monotonic() - sent)
            await asyncio.sleep(0.1)
        return times

    await asyncio.gather(*(timed(name, 0) for name in small))  # The first calls load modules.
    heavy = [asyncio.create_task(saturate()) for _ in range(HEAVY_CLIENTS)]
    times = await asyncio.gather(*(timed(name, time.monotonic() + seconds) for name in small))
    for task in heavy:
        task.cancel()
    return dict(zip(small, times, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=15)
    seconds = parser.parse_args().seconds
    with TemporaryDirectory() as name, simulator() as (base_url, key):
        tokens = [TokenFile(Path(name) / "tokens.json").add(owner) for owner in ("greedy", "modest")]
        server = start_server(Path(name), base_url.replace("127.0.0.1", "localhost"), key)
        try:
            if not (announced := server.stderr.readline()).startswith("Serving"):
                sys.exit(announced)
            measured = asyncio.run(load(announced.split()[-1], *tokens, seconds))
        finally:
            server.terminate()
            server.communicate()
    slowest = 0
    for name, times in measured.items():
        p50, p95 = statistics.quantiles(times, n=20, method="inclusive")[9::9]
        print(f"{name}: {len(times)} calls, p50 {p50 * 1000:.0f} ms, p95 {p95 * 1000:.0f} ms")
        slowest = max(slowest, p95)
    sys.exit(slowest >= 1)


if __name__ == "__main__":
    main()
