"""`perplexity-agent jobs`."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import perform, run_on, show_call
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.views.screen import DOUBT, GOOD, Screen, show_simulated
from perplexity_agent.core.errors import NotFound
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.counts import counted

if TYPE_CHECKING:
    from perplexity_agent.core.results.accounts import JobSummary

_SHORT_ID = len("job_") + 8
_STYLES = {"running": "accent", "done": "good", "failed": "bad", "interrupted": "bad", "cancelled": "quiet"}
_OUTCOMES = {
    "cancelled": (GOOD, "Cancelled. What it had used is still billed."),
    "cancelling": (DOUBT, "The process that runs it has been asked to stop. `jobs` will show when it has."),
    "completed": (DOUBT, "It had already finished. `jobs wait` has its result."),
    "failed": (DOUBT, "It had already failed. `jobs wait` has the reason."),
}


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@parameters.as_json
@click.pass_context
def jobs(context: click.Context, as_json: bool) -> None:
    """List, collect or cancel paid calls that are running, or that outlasted their caller's wait.

    Your MCP clients' jobs are among them. A result is kept for 7 days.

    \b
    Examples:
      perplexity-agent jobs
      perplexity-agent jobs wait job_3f9a1c2e
      perplexity-agent jobs cancel job_3f9a1c2e
    """
    if context.invoked_subcommand is None:
        context.invoke(list_jobs, as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@jobs.command("list")
@click.option(
    "-n", "--limit", type=click.IntRange(1, 100_000), default=20, show_default=True, help="How many."
)
@parameters.as_json
@click.pass_obj
def list_jobs(options: Options, limit: int, as_json: bool) -> None:
    """List the newest jobs. This is the default."""
    listed, screen = _recent(options, limit), Screen()
    if as_json:
        screen.json(
            {"jobs": [job.to_json() for job in listed], **({"simulated": True} if options.demo else {})}
        )
    else:
        show_simulated(screen, options.demo)
        _show_list(screen, listed)


@jobs.command()
@click.argument("job_id")
@parameters.as_json
@click.pass_obj
def wait(options: Options, job_id: str, as_json: bool) -> None:
    """Wait for a job, and show its result. The start of JOB_ID will do."""
    show_call(options, "job_wait", {"job_id": _find(options, job_id)}, as_json=as_json)


@jobs.command()
@click.argument("job_id")
@parameters.as_json
@click.pass_obj
def cancel(options: Options, job_id: str, as_json: bool) -> None:
    """Stop a job, at Perplexity too. The start of JOB_ID will do."""
    outcome = perform(options, "job_cancel", {"job_id": _find(options, job_id)}, as_json=as_json).to_json()
    if as_json:
        Screen().json(outcome)
    else:
        mark, sentence = _OUTCOMES[outcome["status"]]
        Screen().line(sentence, lead=mark)


def _recent(options: Options, limit: int) -> "list[JobSummary]":
    return run_on(options, lambda client: client.jobs(limit), needs_key=False)


def _find(options: Options, start: str) -> str:
    prefix = "job_" + start.strip().removeprefix("job_")
    found = [job.job_id for job in _recent(options, limit=-1) if job.job_id.startswith(prefix)]
    if len(found) > 1:
        raise click.UsageError(f"{counted(len(found), 'job')} start with {prefix}. Give more of the id.")
    if not found:
        raise NotFound(f"There is no job {shorten(start, 60)}. `perplexity-agent jobs` lists them.")
    return found[0]


def _show_list(screen: Screen, listed: "list[JobSummary]") -> None:
    if not listed:
        screen.line(
            "No jobs. A paid call is listed while it runs, and for 7 days if its caller stopped waiting."
        )
    widths = {name: max((len(getattr(job, name)) for job in listed), default=0) for name in ("state", "tool")}
    for job in listed:
        name = job.job_id[: _SHORT_ID if screen.is_terminal else None] + "  "
        started = f"{datetime.fromisoformat(job.created_at).astimezone():%b %d %H:%M}  "
        state, tool = (getattr(job, column).ljust(width + 2) for column, width in widths.items())
        room = max(screen.width - len(name + started + state + tool), 12)
        label = shorten(job.label, room) if screen.is_terminal else job.label
        screen.line(name, (started, "quiet"), (state, _STYLES[job.state]), (tool, "quiet"), label, wrap=False)
        if job.state == "running" and screen.is_terminal:
            screen.line((job.progress, "quiet"), lead=" " * len(name))
