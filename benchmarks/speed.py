"""Our server beside Perplexity's own and a bare relay, taking turns on one loopback upstream.

    python -m benchmarks.speed

Every guard is on, with the rate limit and the budget set high. Exits with status 1 if a target is missed.
"""

import asyncio
import sys
from collections import defaultdict
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.replay import upstream
from benchmarks.rivals import BARE, OURS, memory_mib, official, table, text_of
from perplexity_agent.testing import Simulator

KEY = "pplx-" + "b" * 48
ROUNDS, SEARCHES, AT_ONCE = 9, 200, 16
_numbers = count()


async def timed_ms(work):
    started = perf_counter()
    await work
    return (perf_counter() - started) * 1000


async def search(server):
    # Distinct queries, since identical ones would share one request.
    return text_of(await server.begin("perplexity_search", query=f"python release {next(_numbers)}"))


async def searches_per_second(server, each):
    async def worker():
        for _ in range(each):
            await search(server)

    return each * AT_ONCE * 1000 / await timed_ms(asyncio.gather(*(worker() for _ in range(AT_ONCE))))


async def compare(rivals, url, store):
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(ROUNDS):
        for rival in rivals:
            started = perf_counter()
            server = await rival.start(url, KEY, store)
            await server.request("tools/list")
            samples["spawn"][rival.name].append((perf_counter() - started) * 1000)
            await search(server)
            samples["first result"][rival.name].append((perf_counter() - started) * 1000)
            await server.close()
    servers = {rival.name: await rival.start(url, KEY, store) for rival in rivals}
    for _ in range(10):
        for name, server in servers.items():
            samples["first"][name] += [await timed_ms(search(server)) for _ in range(SEARCHES // 10)]
    for _ in range(ROUNDS):
        for name, server in servers.items():
            samples["search"][name] += [await timed_ms(search(server)) for _ in range(SEARCHES)]
            samples["rate"][name].append(await searches_per_second(server, 25))
    for rival in rivals:
        server = servers[rival.name]
        samples["memory"][rival.name].append(memory_mib(server))
        samples["per search"][rival.name].append(len(await search(server)))
        if rival.ask_tool:
            samples["per answer"][rival.name].append(
                len(text_of(await rival.ask(server, "capital of France")))
            )
        await server.close()
    return {measure: {name: median(each) for name, each in by.items()} for measure, by in samples.items()}


async def research_overhead_ms(store):
    """What eight sub-questions take beyond the simulator's own delay for one search and one synthesis."""
    latency_ms = 300
    with Simulator(latency_s=latency_ms / 1000) as simulator:
        server = await OURS.start(simulator.url, simulator.key, store)
        samples = []
        for number in range(ROUNDS):
            started = perf_counter()
            own = [f"tidal cost {number} {each}" for each in range(8)]
            text_of(await server.begin("deep_research", question="tidal cost", subquestions=own))
            samples.append((perf_counter() - started) * 1000 - 2 * latency_ms)
        await server.close()
    return median(samples)


async def main():
    rivals = [official(), BARE, OURS]
    with upstream() as url, TemporaryDirectory() as folder:
        figures = await compare(rivals, url, Path(folder, "store.db"))
        overhead = await research_overhead_ms(Path(folder, "store.db"))
    rows, met = [], [overhead <= 250]
    for title, measure, digits, against, bound, at_most in [
        ("Spawn to `tools/list`, ms", "spawn", 0, "official", 0.6, True),
        ("Spawn to the first search result, ms", "first result", 0, None, None, None),
        (f"One search, median ms of a process's first {SEARCHES}", "first", 2, "official", 1.75, True),
        ("One search, median ms thereafter", "search", 2, "official", 1.75, True),
        (f"Searches a second, {AT_ONCE} at once", "rate", 0, "bare SDK", 0.7, False),
        ("Peak memory, MiB", "memory", 0, "official", 0.9, True),
        ("Characters per search", "per search", 0, None, None, None),
        ("Characters per answer", "per answer", 0, None, None, None),
    ]:
        values, verdict = figures[measure], ""
        if against:
            ratio = values["ours"] / values[against]
            met.append(ratio <= bound if at_most else ratio >= bound)
            verdict = f"{ratio:.2f} x {against} ({'at most' if at_most else 'at least'} {bound})"
        cells = [f"{values[rival.name]:,.{digits}f}" if rival.name in values else "" for rival in rivals]
        rows.append([title, *cells, verdict])
    rows.append(
        ["Research with 8 sub-questions, ms over upstream", "", "", f"{overhead:.0f}", "(at most 250)"]
    )
    table(["", *(rival.name for rival in rivals), "Ratio (target)"], rows)
    return not all(met)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
