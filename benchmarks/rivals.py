"""The servers that the benchmarks compare, and how to start each on a given upstream."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.process import COMMAND, Server, environment
from tests.support.shared import ROOT

OFFICIAL_PACKAGE = "@perplexity-ai/mcp-server"
OFFICIAL_VERSION = "1.2.1"
UNLIMITED = {"rate_per_minute": 1e9, "rate_burst": 10**6, "daily_budget_usd": 10**6}


@dataclass(frozen=True)
class Rival:
    name: str
    command: list
    ask_tool: str | None

    async def start(self, url, key, store, **settings):
        """Its stderr goes to a file, as a client's log would."""
        env = environment(api_key=key, base_url=url, store_path=store, **UNLIMITED | settings)
        with Path(store).with_suffix(".stderr").open("a") as stderr:
            return await Server.start(self.command, env, stderr)

    def ask(self, server, question):
        if self.ask_tool == "sonar_ask":
            return server.begin("sonar_ask", question=question)
        return server.begin(self.ask_tool, messages=[{"role": "user", "content": question}])


OURS = Rival("ours", COMMAND, "sonar_ask")
BARE = Rival("bare SDK", [sys.executable, str(Path(__file__).with_name("bare_relay.py"))], None)


def official():
    """Perplexity's own server, installed privately on first use. It needs Node and npm."""
    folder = ROOT / ".tools" / "official"
    script = folder / "node_modules" / OFFICIAL_PACKAGE / "dist" / "index.js"
    if not script.exists():
        options = ["--silent", "--no-save", "--no-package-lock", "--prefix", folder]
        subprocess.run(["npm", "install", *options, f"{OFFICIAL_PACKAGE}@{OFFICIAL_VERSION}"], check=True)
    return Rival("official", ["node", str(script)], "perplexity_ask")


def text_of(reply):
    """The text of a successful tool result."""
    if reply["result"].get("isError"):
        raise RuntimeError(reply["result"]["content"][0]["text"])
    return reply["result"]["content"][0]["text"]


def memory_mib(server, field="VmHWM"):
    """Peak resident memory, or with `VmRSS` the present. Linux only."""
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def table(head, rows):
    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()
