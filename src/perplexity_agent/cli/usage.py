"""`perplexity-agent usage`."""

import math
from datetime import date, timedelta
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import run_on
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.views.screen import Screen, show_simulated
from perplexity_agent.core.text.counts import counted, dollars

if TYPE_CHECKING:
    from perplexity_agent.core.results.accounts import Spend, Total
    from perplexity_agent.service.client import AsyncClient

_LONGEST_BAR = 40


@click.command()
@click.option(
    "--days", type=click.IntRange(1, 3660), default=14, metavar="N", show_default=True, help="How far back."
)
@click.option("--release", is_flag=True, help="Stop counting those days' runs whose cost is unknown.")
@parameters.as_json
@click.pass_obj
def usage(options: Options, days: int, release: bool, as_json: bool) -> None:
    """Show what has been spent through this machine's store, by UTC day, tool and owner. Needs no key.

    \b
    Examples:
      perplexity-agent usage
      perplexity-agent usage --days 90 --json | jq .total_usd
    """

    async def summarize(client: "AsyncClient") -> "tuple[float, Spend]":
        released = await client.service.budget.release(days) if release else 0
        return released, await client.spend(days)

    (released, summary), screen = run_on(options, summarize, needs_key=False), Screen()
    if as_json:
        screen.json(summary.to_json() | ({"released_usd": released} if release else {}))
        return
    if release:
        screen.line((dollars(released), "heading"), " released.")
    _show(screen, summary)


def _show(screen: Screen, summary: "Spend") -> None:
    show_simulated(screen, summary.simulated)
    budget, period = summary.budget_usd, f"the last {counted(summary.days, 'day')}"
    limit = ", with no daily budget" if budget is None else f" of a daily budget of {dollars(budget)}"
    screen.line((dollars(summary.today_usd), "heading"), f" spent today{limit}.")
    if summary.monthly_budget_usd is not None:
        limit = f" of a monthly budget of {dollars(summary.monthly_budget_usd)}"
        screen.line((dollars(summary.month_usd), "heading"), f" spent this month{limit}.")
    screen.line((dollars(summary.total_usd), "heading"), f" spent in {period}.")
    if reserved := round(summary.unsettled_usd - summary.unknown_usd, 6):
        screen.line((f"{dollars(reserved)} of that is reserved for runs in flight.", "quiet"))
    if summary.unknown_usd:
        advice = "If Perplexity's console shows that they were not billed, free it with --release."
        unknown = f"{dollars(summary.unknown_usd)} of that is the typical cost of runs whose cost is unknown."
        screen.line((f"{unknown} {advice}", "quiet"))
    if summary.by_day:
        charts = {
            "By day (UTC)": _every_day(summary.by_day, summary.today),
            "By tool": _largest_first(summary.by_tool),
            "By owner": _largest_first(summary.by_owner),
        }
        width = max(len(name) for totals in charts.values() for name in totals)
        for title, totals in charts.items():
            screen.heading(title)
            _show_chart(screen, totals, width)


def _every_day(totals: "dict[str, Total]", today: str) -> "dict[str, Total]":
    from perplexity_agent.core.results.accounts import Total

    first, last = date.fromisoformat(min(totals)), date.fromisoformat(max(today, *totals))
    days = (str(first + timedelta(offset)) for offset in range((last - first).days + 1))
    return {day: totals.get(day, Total(usd=0, requests=0)) for day in days}


def _largest_first(totals: "dict[str, Total]") -> "dict[str, Total]":
    return dict(sorted(totals.items(), key=lambda item: -item[1].usd))


def _show_chart(screen: Screen, totals: "dict[str, Total]", width: int) -> None:
    most = max(total.usd for total in totals.values()) or 1
    for name, total in totals.items():
        amount = f"{name:<{width}} {'$' + format(total.usd, ',.3f'):>9}"
        requests = f" {total.requests:>5} request{' ' if total.requests == 1 else 's'}  "
        room = min(screen.width - len(amount + requests), _LONGEST_BAR) if screen.is_terminal else 0
        bar = "▇" * math.ceil(total.usd / most * room)
        screen.line(amount, (requests, "quiet"), (bar, "accent"), wrap=False)
