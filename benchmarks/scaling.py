"""Shows that cost grows no faster than the work: larger results, a full store, and a long run.

    python -m benchmarks.scaling

Exits with status 1 if a target is missed.
"""

import asyncio
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.replay import upstream
from benchmarks.rivals import OURS, memory_mib, table, text_of
from benchmarks.speed import AT_ONCE, KEY, search, searches_per_second, timed_ms

ROWS, CALLS = 100_000, 20_000
FILLERS = {
    "ledger": "NULL, date('now'), 'local', 'perplexity_search', 5000, 1, 5000, NULL",
    "jobs": "'job_' || n, 'local', 'sonar_ask', n, '', :now, 'done', '', :now, 'gone', 0, 1, 1, 0",
    "job_steps": "'job_' || n, 'outcome', '{}'",
    "offloads": "'res_' || n, 'local', :now, n - 1000000, n - 999999, '{}'",
    "response_owners": "'resp_' || n, 'local', n, 1, :now",
    "snapshots": "'resp_' || n, 'local', n, '{}'",
}


def fill(store):
    numbers = f"WITH RECURSIVE ns(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ns WHERE n < {ROWS})"
    with closing(sqlite3.connect(store)) as db, db:
        for name, columns in FILLERS.items():
            db.execute(f"{numbers} INSERT INTO {name} SELECT {columns} FROM ns", {"now": time.time()})


async def create(server):
    text_of(await server.begin("responses_create", input="capital of France"))


async def median_ms(url, store, call, **settings):
    server = await OURS.start(url, KEY, store, **settings)
    samples = [await timed_ms(call(server)) for _ in range(300)]
    await server.close()
    return median(samples)


async def main():
    with upstream() as url, upstream(scale=10) as large, TemporaryDirectory() as folder:
        store, small_budget = Path(folder, "store.db"), {"max_tool_output_chars": 4000}
        cases = [(search, {}), (search, small_budget), (create, {})]
        usual = [await median_ms(url, store, call, **settings) for call, settings in cases]
        larger = await median_ms(large, store, search)
        fill(store)
        full = [await median_ms(url, store, call, **settings) for call, settings in cases]
        server, memory = await OURS.start(url, KEY, Path(folder, "long.db")), []
        for _ in range(10):
            await searches_per_second(server, CALLS // 10 // AT_ONCE)
            memory.append(memory_mib(server, "VmRSS"))
        await server.close()
    rows = [
        ("A search, ms: results 10 times the size", usual[0], larger, 10),
        (f"A search, ms: {ROWS:,} jobs, charges and results", usual[0], full[0], 1.5),
        ("An offloaded search, ms: the same", usual[1], full[1], 1.5),
        ("A stored response, ms: the same", usual[2], full[2], 1.5),
        (f"Memory, MiB: after {CALLS // 10:,} and {CALLS:,} calls", memory[0], memory[-1], 1.05),
    ]
    table(
        ["", "Usual", "Scaled", "Ratio (at most)"],
        [[title, f"{a:.2f}", f"{b:.2f}", f"{b / a:.2f} ({bound})"] for title, a, b, bound in rows],
    )
    return any(b / a > bound for _, a, b, bound in rows)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
