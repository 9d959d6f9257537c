"""`perplexity-agent history`."""

import sys
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import run_on
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.views.screen import GOOD, Screen, show_simulated
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.counts import counted, dollars

if TYPE_CHECKING:
    from perplexity_agent.core.results.accounts import HistoryEntry

_SHORT_ID = len("his_") + 8


class _ListsByDefault(click.Group):
    """Words that name no subcommand are a query."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Options such as --env-file may come before a subcommand, but no word after `--` is one.
        _, words, _ = self.make_parser(ctx).parse_args(list(takewhile(lambda arg: arg != "--", args)))
        names_a_command = words and words[0] in self.commands
        if not (names_a_command or (args and args[0] in ctx.help_option_names)):
            args = ["list", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_ListsByDefault, subcommand_metavar="[QUERY | COMMAND]")
def history() -> None:
    """List, search, show or erase earlier searches, answers, reports and audits. Needs no key.

    Those of your MCP clients are among them. They are kept for PERPLEXITY_HISTORY_DAYS, 30 by default.

    \b
    Examples:
      perplexity-agent history heat pumps
      perplexity-agent history show his_3f9a1c2e -o report.html
      perplexity-agent history clear his_3f9a1c2e
    """


@history.command("list")
@click.argument("query", nargs=-1)
@click.option(
    "-n", "--limit", type=click.IntRange(1, 100_000), default=20, show_default=True, help="How many."
)
@parameters.as_json
@click.pass_obj
def list_entries(options: Options, query: tuple[str, ...], limit: int, as_json: bool) -> None:
    """List the newest entries, or those that have all the words of QUERY. This is the default."""
    entries = run_on(options, lambda client: client.history(" ".join(query), limit), needs_key=False)
    screen = Screen()
    if as_json:
        label = {"simulated": True} if options.demo else {}
        screen.json({"history": [entry.to_json() for entry in entries], **label})
        return
    show_simulated(screen, options.demo)
    if not entries:
        screen.line("No entry has all of those words." if query else "The history is empty.")
    for entry in entries:
        _show_entry(screen, entry, max(len(each.tool) for each in entries), bool(query))


@history.command()
@click.argument("key", metavar="ID")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write it as .md or .json; a report or an audit also as .html or .docx.",
)
@parameters.as_json
@click.pass_obj
def show(options: Options, key: str, output: Path | None, as_json: bool) -> None:
    """Show an entry again, or export it. The start of ID will do."""
    from perplexity_agent.cli.exporting import export
    from perplexity_agent.cli.views.results import present

    result = run_on(options, lambda client: client.history_result(key), needs_key=False)
    if output:
        export(result, output)
    if as_json or not output:
        present(result, as_json=as_json)


@history.command()
@click.argument("key", metavar="[ID]", required=False)
@click.option("-y", "--yes", is_flag=True, help="Do not ask before erasing everything.")
@click.pass_obj
def clear(options: Options, key: str | None, yes: bool) -> None:
    """Erase one entry, or all, with the copies kept for `retrieve` and `jobs`. The app's Spaces stay."""
    if key is None and not yes and sys.stdin.isatty():
        click.confirm("Erase the whole history?", abort=True, err=True)
    count = run_on(options, lambda client: client.clear_history(key), needs_key=False)
    Screen().line(f"Erased {counted(count, 'result')}.", lead=GOOD)


def _show_entry(screen: Screen, entry: "HistoryEntry", tool_width: int, matched: bool) -> None:
    name = entry.key[: _SHORT_ID if screen.is_terminal else None] + "  "
    facts = f"{datetime.fromisoformat(entry.date).astimezone():%b %d %H:%M}  {entry.tool:<{tool_width}}  "
    facts += f"{dollars(entry.cost_usd):<8}  "
    room = max(screen.width - len(name + facts), 12) if screen.is_terminal else len(entry.subject)
    screen.line((name, "accent"), (facts, "quiet"), (shorten(entry.subject, room), "heading"), wrap=False)
    if matched:
        screen.line(entry.passage, lead=" " * len(name))
