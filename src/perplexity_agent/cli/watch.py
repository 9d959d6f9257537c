"""`perplexity-agent watch`."""

import asyncio
import signal
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli.calling import run_on
from perplexity_agent.cli.launch import Options
from perplexity_agent.core.errors import Error, InvalidArguments
from perplexity_agent.core.text.jsontext import Json, dumps

if TYPE_CHECKING:
    from perplexity_agent.service.client import AsyncClient
    from perplexity_agent.store.monitors import Monitor
    from perplexity_agent.store.spaces import Message


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print each alert as a line of JSON.")
@click.option(
    "--once", is_flag=True, help="Check the monitors that are due, and exit: with 1 if any is not working."
)
@click.pass_obj
def watch(options: Options, as_json: bool, once: bool) -> None:
    """Run the monitors of all Spaces without the screen, and print their alerts. /task in `tui` adds one.

    \b
    Examples:
      perplexity-agent watch
      perplexity-agent watch --once --json >> alerts.jsonl
    """
    run_on(options, lambda client: _watch(client, as_json, once))


async def _watch(client: "AsyncClient", as_json: bool, once: bool) -> None:
    from perplexity_agent.core.text.counts import counted, dollars
    from perplexity_agent.tui.spaces.monitors import Watcher, daily_cost
    from perplexity_agent.tui.spaces.workspace import Records

    records = Records(client)

    async def report(alerts: list["Message"]) -> None:
        for alert in alerts:
            names = {space.id: space.name for space in await records.spaces.all()}
            when = datetime.fromtimestamp(alert.created_at, UTC).isoformat(timespec="seconds")
            facts = {"time": when, "space": names.get(alert.space_id, ""), **alert.facts}
            click.echo(dumps(facts) if as_json else _as_text(facts))

    if not (monitors := await records.monitors.all()):
        raise InvalidArguments("There are no monitors. Add one with /task in `perplexity-agent tui`.")
    if once:
        await report(await Watcher(client).check_due())
        if troubles := _troubles(await records.monitors.all()):
            raise Error("\n".join(troubles))
        return
    cost = dollars(sum(map(daily_cost, monitors)))
    watching = asyncio.create_task(Watcher(client).run(report))
    with suppress(NotImplementedError):  # Windows has no such signal.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, watching.cancel)
    click.echo(f"Watching {counted(len(monitors), 'monitor')}, for {cost} a day. Ctrl-C stops.", err=True)
    for trouble in _troubles(monitors):
        click.echo(trouble, err=True)
    with suppress(asyncio.CancelledError):  # Being stopped is how it ends.
        await watching


def _troubles(monitors: list["Monitor"]) -> list[str]:
    """Their alerts may be old, and silence would look like no change."""
    return [f"Monitor {each.id} is not working. {each.problem}" for each in monitors if each.problem]


def _as_text(alert: Json) -> str:
    details = [
        *([alert["error"]] if "error" in alert else []),
        *(f"{result['title']} <{result['url']}>" for result in alert.get("results", ())),
        *(f"- {sentence}" for sentence in alert.get("removed", ())),
        *(f"+ {sentence}" for sentence in alert.get("added", ())),
    ]
    return "\n  ".join(
        [f"{alert['time']} [{alert['space']}] {alert['headline']}: {alert['target']}", *details]
    )
