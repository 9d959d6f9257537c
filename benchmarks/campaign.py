"""Mixed calls over three processes on one store, under random upstream faults, cancels and SIGKILLs.

    python -m benchmarks.campaign [--calls 2000] [--seed 1]

The seed fixes each call and its faults; the interleaving is the machine's. Exits with status 1 if a promise
is broken.
"""

import argparse
import asyncio
import json
import random
import re
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rivals import OURS
from perplexity_agent.testing import Script, Simulator

PROCESSES, AT_ONCE, PATIENCE_S = 3, 12, 90
CALLS = [
    ("perplexity_search", "query", {}),
    ("perplexity_search", "query", {"max_results": 20}),
    ("sonar_ask", "question", {}),
    ("sonar_ask", "question", {"model": "medium"}),
    ("deep_research", "question", {"num_subquestions": 3}),
    ("responses_create", "input", {"stream": True}),
    ("responses_create", "input", {"background": True}),
    ("finance_search", "query", {}),
]


class Campaign:
    def __init__(self, simulator, folder, seed, calls_per_kill):
        self.simulator = simulator
        self.store = folder / "store.db"
        self.seed = seed
        self.calls_per_kill = calls_per_kill
        self.tally = Counter()
        self.broken = []
        self.jobs = {}
        """The mark of the call behind each job id that a client was given."""
        self.keys = set()
        self.bought = Counter()
        """How often each marked call was made anew."""
        self.accepted = Counter()
        self.servers = []
        self._seen = Counter()
        simulator.improvise = self._fault

    def _fault(self, request):
        identity = f"{request.route} {json.dumps(request.body)}"
        self._seen[identity] += 1
        chance = random.Random(f"{self.seed} {identity} {self._seen[identity]}")
        echo = f"The key is {self.simulator.key}."
        faults = [
            Script(500, {"error": {"message": echo}}),
            Script(429, headers={"retry-after": "0"}),
            Script(200, b"{"),
            Script(delivery="drop"),
            Script(delivery="cut"),
            Script(delivery="stall"),
            Script(outcome="failed"),
            Script(results=[{"url": "https://a.example/", "snippet": f"Tidal. {echo} " * 200}]),
        ]
        script = chance.choice(faults) if chance.random() < 0.15 else Script(duration_s=chance.random() * 0.6)
        if request.route == "create" and request.body and script.status != 429:
            self.accepted[identity] += 1
        return script

    def start(self):
        settings = {"job_wait_s": 0.4, "timeout": 2, "max_tool_output_chars": 3000}
        audit = self.store.with_suffix(".audit")
        return asyncio.create_task(
            OURS.start(self.simulator.url, self.simulator.key, self.store, audit_log_path=audit, **settings)
        )

    async def hear(self, reply):
        """A call's result, or None if its process was killed."""
        try:
            text = (await asyncio.wait_for(reply, PATIENCE_S))["result"]["content"][0]["text"]
        except ConnectionError:
            return None
        except TimeoutError:
            self.broken.append("a call did not end")
            return None
        if self.simulator.key in text:
            self.broken.append("a result held the key")
        result = json.loads(text)
        error = result["error"] if "id" not in result and "error" in result else {}
        if error.get("code") in ("internal", "storage", "not_found"):
            self.broken.append(f"{error['code']}: {error['message']}")
        self.keys.update(filter(None, [result.get("retrieve_key"), error.get("retrieve_key")]))
        return result | {"ending": error.get("code") or ("job" if "job_id" in result else "result")}

    async def one_call(self, number):
        chance, mark = random.Random(f"{self.seed} {number}"), f"mark{number}x"
        tool, subject, options = chance.choice(CALLS)
        arguments, place = {subject: f"tidal station cost {mark}", **options}, chance.randrange(PROCESSES)
        server = await self.servers[place]
        reply = server.begin(tool, **arguments)
        self.bought[mark] += 1
        if number % self.calls_per_kill == self.calls_per_kill // 2:
            await asyncio.sleep(chance.random() * 0.2)
            doomed, self.servers[place] = self.servers[place], self.start()
            await (await doomed).kill()
            self.tally["SIGKILLs"] += 1
        elif chance.random() < 0.08:
            await asyncio.sleep(chance.random() * 0.1)
            server.cancel(reply)
            self.tally["cancelled by the client"] += 1
            return
        result = await self.hear(reply)
        self.tally[result["ending"] if result else "died with the process"] += 1
        if result and result["ending"] == "job":
            self.jobs[result["job_id"]] = mark
            other = await chance.choice(self.servers)
            if chance.random() < 0.3:
                repeat = await self.hear(other.begin(tool, **arguments))
                joined = repeat and (repeat.get("job_id") == result["job_id"] or "age_s" in repeat)
                self.bought[mark] += not joined and not (
                    repeat and repeat.get("id") in self.runs_of(mark)[:1]
                )
            elif chance.random() < 0.1:
                await self.hear(other.begin("job_cancel", job_id=result["job_id"]))
                del self.jobs[result["job_id"]]

    def runs_of(self, mark):
        return [run.id for run in list(self.simulator.runs.values()) if mark in str(run.request["input"])]

    async def run(self, calls):
        self.servers, numbers = [self.start() for _ in range(PROCESSES)], iter(range(calls))

        async def client():
            for number in numbers:
                await self.one_call(number)

        await asyncio.gather(*(client() for _ in range(AT_ONCE)))
        for server in self.servers:
            await (await server).close()
        server, turns = await self.start(), asyncio.Semaphore(AT_ONCE * 4)
        await asyncio.gather(*(self.collect(server, turns, job_id) for job_id in self.jobs))
        for key in list(self.keys):
            await self.hear(server.begin("retrieve", key=key))
        await server.close()
        self.audit()

    async def collect(self, server, turns, job_id):
        async with turns:
            for _ in range(int(PATIENCE_S / 0.4)):
                result = await self.hear(server.begin("job_wait", job_id=job_id))
                if result is None or result.get("status") != "running":
                    break
            else:
                self.broken.append("a job did not end")
        if result and "error" in result and "id" not in result:
            run = self.simulator.runs.get(next(iter(self.runs_of(self.jobs[job_id])), None))
            # Only a run whose id never reached us can be lost, and then the error must say so.
            lost = run and run.request.get("background") and run.outcome == "completed"
            if lost and "may have been billed" not in result["error"]["message"]:
                self.broken.append(f"a background run was lost: {result['error']}")

    def audit(self):
        for identity, times in self.accepted.items():
            if times > self.bought[re.search(r"mark\d+x", identity)[0]]:
                self.broken.append(f"a create was sent {times} times: {identity[:200]}")
        with closing(sqlite3.connect(self.store)) as db:
            if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                self.broken.append("the store is damaged")
            [(booked, charged)] = db.execute(
                "SELECT total(amount), (SELECT total(amount) FROM charges) FROM daily_spend"
            )
        if booked != charged or booked < round(self.simulator.billed_usd * 1e6):
            self.broken.append(f"the ledger has {booked} and {charged} for ${self.simulator.billed_usd}")
        for path in self.store.parent.glob("store.*"):
            if self.simulator.key.encode() in path.read_bytes():
                self.broken.append(f"{path.name} holds the key")
        self.tally |= {"jobs collected": len(self.jobs), "keys retrieved": len(self.keys)}
        self.tally |= {"upstream requests": len(self.simulator.requests)}
        self.books = f"billed ${self.simulator.billed_usd:.2f}, booked ${booked / 1e6:.2f}"


async def campaign(calls, seed, calls_per_kill=80):
    with Simulator() as simulator, TemporaryDirectory() as folder:
        done = Campaign(simulator, Path(folder), seed, calls_per_kill)
        await done.run(calls)
    return done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    done = asyncio.run(campaign(**vars(parser.parse_args())))
    print(", ".join(f"{name} {count:,}" for name, count in done.tally.most_common()))
    print(done.books)
    print("\n".join(done.broken) or "Every promise held.")
    return bool(done.broken)


if __name__ == "__main__":
    sys.exit(main())
