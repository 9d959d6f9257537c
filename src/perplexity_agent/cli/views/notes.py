"""What any result may carry besides its content, and the small phrases that views share."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from perplexity_agent.cli import terminal
from perplexity_agent.cli.views.screen import Part, Screen
from perplexity_agent.core.calls import FLAGS
from perplexity_agent.core.text.counts import dollars
from perplexity_agent.core.text.jsontext import Json, member

GOOD, DOUBT, BAD = ("✓ ", "good"), ("! ", "doubt"), ("✗ ", "bad")


def masked(secret: str) -> str:
    """Enough to tell two keys apart, and no more."""
    return "pplx-" * secret.startswith("pplx-") + "…" + secret[-4:] * (len(secret) >= 20)


def at_home(text: str | Path) -> str:
    """With `~` for the home folder in each path."""
    return re.sub(rf"(?<![^\s=(]){re.escape(f'{Path.home()}{os.sep}')}", lambda _: f"~{os.sep}", str(text))


def warn(message: str) -> None:
    Screen(terminal.stderr()).line(message, lead=("warning: ", "doubt"))


def show_simulated(screen: Screen, simulated: bool) -> None:
    if simulated:
        screen.line(("This output is simulated: its sources are made up, and nothing is billed.", "doubt"))
        screen.gap()


def show_flags(screen: Screen, result: Json) -> None:
    if flags := member(result, "security_flags", FLAGS):
        screen.heading("Text that may be aimed at an AI")
        for flag in flags:
            screen.line(f"“{flag['excerpt']}”", lead=DOUBT)
            if flag.get("url"):
                screen.line((flag["url"], "accent"), lead="  ", wrap=False)


def show_cost(screen: Screen, result: Json) -> None:
    if cost := member(result, "usage", "cost"):
        amount = dollars(cost["total_cost"]) + " (estimated)" * bool(cost.get("estimated"))
        screen.gap()
        screen.line((" · ".join(filter(None, [f"Cost {amount}", result.get("model")])), "quiet"))


def show_source(screen: Screen, lead: str, source: Json) -> None:
    date: list[Part] = [(f"  {source['date']}", "quiet")] if source.get("date") else []
    screen.line((source.get("title") or "Untitled", "heading"), *date, lead=(lead, "accent"))
    screen.line((source["url"], "accent"), lead=" " * len(lead), wrap=False)


def show_sources(screen: Screen, sources: Iterable[Json]) -> None:
    numbered = {f"[{number}] ": source for number, source in enumerate(sources, 1)}
    if numbered:
        screen.heading("Sources")
    for lead, source in numbered.items():
        show_source(screen, lead.rjust(max(map(len, numbered))), source)
