"""Adding, listing and removing a Space's monitors."""

from perplexity_agent.core.text.counts import dollars
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.service.operations.search import SEARCH_USD
from perplexity_agent.store.monitors import Kind, Monitor
from perplexity_agent.tui.spaces.calls import web_address
from perplexity_agent.tui.spaces.prose import duration
from perplexity_agent.tui.spaces.turn import Turn, UsageError

SHORTEST_INTERVAL_S = 10
_DAY_S = 24 * 3600
_LONGEST_INTERVAL_S = 366 * _DAY_S
_KINDS: dict[str, Kind] = {"search": "search", "fetch": "fetch"}
_STATES = {
    "new": "not checked yet",
    "started": "first check done",
    "unchanged": "no change",
    "changed": "changed at the last check",
    "failed": "**✗ failing:**",
    "paused": "**⚠ paused:**",
}


async def add(turn: Turn, arguments: str) -> None:
    words = arguments.split(maxsplit=2)
    if len(words) < 3 or not (kind := _KINDS.get(words[0].lower())):
        raise UsageError("Give search or fetch, the seconds between checks, and a query or URL.")
    seconds = int(words[1]) if words[1].isdecimal() and len(words[1]) < 10 else 0
    if not SHORTEST_INTERVAL_S <= seconds <= _LONGEST_INTERVAL_S:
        raise UsageError(
            f"The interval is a whole number of seconds, from {SHORTEST_INTERVAL_S} to a year's."
        )
    target = web_address(words[2]) if kind == "fetch" else words[2]
    monitor = await turn.records.monitors.put(turn.space.id, kind, target, seconds)
    text = f"{_name(monitor)}. It costs {_cost(monitor)}."
    budget = turn.workspace.client.service.settings.daily_budget_usd
    if (
        budget is not None
        and sum(map(daily_cost, await turn.records.monitors.all())) > budget
        and daily_cost(monitor)
    ):
        text += (
            f"\n\n**⚠ Over budget:** monitors alone will use up the daily {dollars(budget)}, which pauses "
            "them and stops all other paid work. A longer interval costs less."
        )
    await turn.say(text)


async def list_all(turn: Turn, _: str) -> None:
    now = turn.workspace.client.service.clock.now()
    entries = [
        f"{_name(monitor)}, for {_cost(monitor)}\nNext in {duration(monitor.due_at - now)}; "
        f"{_STATES[monitor.state]} {escape(monitor.problem)}"
        for monitor in await turn.records.monitors.of(turn.space.id)
    ]
    await turn.say("\n\n".join(entries) or "This Space has no monitors. `/task` adds one.")


async def remove(turn: Turn, which: str) -> None:
    monitors = {str(monitor.id): monitor for monitor in await turn.records.monitors.of(turn.space.id)}
    if which not in monitors:
        raise UsageError("This Space has no such monitor; /tasks lists them.")
    await turn.records.monitors.remove(monitors[which])
    await turn.say(f"Removed monitor {which}.")


def daily_cost(monitor: Monitor) -> float:
    each = SEARCH_USD if monitor.kind == "search" else 0
    return each * _DAY_S / monitor.interval_s


def _name(monitor: Monitor) -> str:
    verb = "searches for" if monitor.kind == "search" else "fetches"
    return f"**Monitor {monitor.id}** {verb} {escape(monitor.target)} every {duration(monitor.interval_s)}"


def _cost(monitor: Monitor) -> str:
    return f"{dollars(daily_cost(monitor))} a day"
