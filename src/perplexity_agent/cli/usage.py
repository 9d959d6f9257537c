"""`perplexity-agent usage`."""

import math
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli import parameters, views
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.running import run_on
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.text.counts import counted, dollars
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.store.ledger import DailySpend

if TYPE_CHECKING:
    from perplexity_agent.service.runtime import Runtime

_LONGEST_BAR = 40


@click.command()
@click.option(
    "--days", type=click.IntRange(1, 3660), default=14, metavar="N", show_default=True, help="How far back."
)
@parameters.as_json
@click.pass_obj
def usage(options: Options, days: int, as_json: bool) -> None:
    """Show what has been spent through this machine's store, by UTC day, tool and owner. Needs no key.

    \b
    Examples:
      perplexity-agent usage
      perplexity-agent usage --days 90 --json | jq .total_usd
    """
    summary = run_on(options, lambda runtime: _summarize(runtime, days), needs_key=False)
    views.present(summary, None if as_json else _show)


async def _summarize(runtime: "Runtime", days: int) -> Json:
    rows = await runtime.services.budget.history(days)
    today = datetime.fromtimestamp(runtime.services.clock.now(), UTC).date().isoformat()
    return {
        "days": days,
        "today": today,
        "today_usd": _total([row for row in rows if row.day == today])["usd"],
        "budget_usd": runtime.settings.daily_budget_usd,
        "total_usd": _total(rows)["usd"],
        "unsettled_usd": round(sum(row.unsettled_usd for row in rows), 6),
        **{f"by_{field}": _totals_by(field, rows) for field in ("day", "tool", "owner")},
        **({"simulated": True} if runtime.simulated else {}),
    }


def _totals_by(field: str, rows: list[DailySpend]) -> Json:
    key = attrgetter(field)
    return {name: _total(list(group)) for name, group in groupby(sorted(rows, key=key), key)}


def _total(rows: list[DailySpend]) -> Json:
    return {"usd": round(sum(row.usd for row in rows), 6), "requests": sum(row.requests for row in rows)}


def _show(screen: Screen, summary: Json) -> None:
    budget, period = summary["budget_usd"], f"the last {counted(summary['days'], 'day')}"
    limit = ", with no daily budget" if budget is None else f" of a daily budget of {dollars(budget)}"
    screen.line((dollars(summary["today_usd"]), "heading"), f" spent today{limit}.")
    screen.line((dollars(summary["total_usd"]), "heading"), f" spent in {period}.")
    if summary["unsettled_usd"]:
        reason = "for runs that are in flight or whose cost was never reported."
        screen.line((f"{dollars(summary['unsettled_usd'])} of that is an estimate, {reason}", "quiet"))
    if summary["by_day"]:
        charts = {
            "By day (UTC)": _every_day(summary["by_day"], summary["today"]),
            "By tool": _largest_first(summary["by_tool"]),
            "By owner": _largest_first(summary["by_owner"]),
        }
        width = max(len(name) for totals in charts.values() for name in totals)
        for title, totals in charts.items():
            screen.heading(title)
            _show_chart(screen, totals, width)


def _every_day(totals: Json, today: str) -> Json:
    first, last = date.fromisoformat(min(totals)), date.fromisoformat(max(today, *totals))
    days = (str(first + timedelta(offset)) for offset in range((last - first).days + 1))
    return {day: totals.get(day, _total([])) for day in days}


def _largest_first(totals: Json) -> Json:
    return dict(sorted(totals.items(), key=lambda item: -item[1]["usd"]))


def _show_chart(screen: Screen, totals: Json, width: int) -> None:
    most = max(total["usd"] for total in totals.values()) or 1
    for name, total in totals.items():
        amount = f"{name:<{width}} {'$' + format(total['usd'], ',.3f'):>9}"
        requests = f" {total['requests']:>5} request{' s'[total['requests'] != 1]}  "
        room = min(screen.width - len(amount + requests), _LONGEST_BAR) if screen.is_terminal else 0
        bar = "▇" * math.ceil(total["usd"] / most * room)
        screen.line(amount, (requests, "quiet"), (bar, "accent"), wrap=False)
