"""Makes one tool call for a command: checks its options, shows its progress, and accounts for Ctrl-C."""

import asyncio
import re
from typing import TYPE_CHECKING

import click

from perplexity_agent.cli import views
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.running import run_on
from perplexity_agent.cli.views.activity import Activity
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.calls import LOCAL, PERSON
from perplexity_agent.core.errors import Error, InvalidArguments
from perplexity_agent.core.text.jsontext import Json, member

if TYPE_CHECKING:
    from perplexity_agent.jobs import Job
    from perplexity_agent.service.pipeline import Result
    from perplexity_agent.service.runtime import Runtime


def from_options(tool: str, values: Json) -> Json:
    """The tool's arguments, from parameters that are named like them. A mistake names the option."""
    from perplexity_agent.service.catalog import TOOLS

    arguments = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value not in (None, ())
    }
    try:
        TOOLS[tool].arguments.parse(arguments)
    except InvalidArguments as error:
        parameters = click.get_current_context().command.params
        flags = {each.name: max(each.opts, key=len) for each in parameters if isinstance(each, click.Option)}
        named = re.sub(
            r"\b\w+_\w+|\b\w+(?=:)",
            lambda name: flags.get(name[0], name[0]),
            error.message.partition(": ")[2],
        )
        raise click.UsageError(named) from None
    return arguments


def perform(options: Options, tool: str, arguments: Json, *, as_json: bool) -> Json:
    """The call's result. A failure is raised, once it has been printed for a program that wants JSON."""
    unfinished: list[Job] = []

    async def work(runtime: "Runtime") -> "Result":
        if await _reaches_perplexity(runtime, tool, arguments):
            runtime.settings.key()
        try:
            with Activity(streams=not as_json and Screen().is_terminal) as activity:
                return await runtime.pipeline.call(tool, arguments, PERSON, activity)
        except asyncio.CancelledError:
            unfinished.extend(runtime.services.desk.running(LOCAL))
            raise

    try:
        result = run_on(options, work, needs_key=False)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_aftermath(tool, arguments, unfinished)) from None
    if not result.failed:
        return result.value
    if as_json:
        Screen().json(result.value)
    raise Error(_explained(result.value))


def show_call(options: Options, tool: str, values: Json, *, as_json: bool) -> Json:
    result = perform(options, tool, from_options(tool, values), as_json=as_json)
    views.present(result, None if as_json else views.BY_TOOL[tool])
    return result


async def _reaches_perplexity(runtime: "Runtime", name: str, arguments: Json) -> bool:
    from perplexity_agent.service.catalog import TOOLS

    if job_id := arguments.get("job_id"):
        # Taking a job over without a key would fail it for good.
        records = await runtime.services.desk.recent(LOCAL, limit=-1)
        return any(record.id == str(job_id).strip() and record.state == "running" for record in records)
    try:
        return name == "responses_retrieve" or TOOLS[name].paid(TOOLS[name].arguments.parse(arguments))
    except InvalidArguments:
        return False


def _explained(failure: Json) -> str:
    others = [f"{each['url']}: {each['message']}" for each in member(failure, "error", "errors") or ()]
    message = "\n  ".join(["No page could be read.", *others]) if others else failure["error"]["message"]
    return message + " (simulated)" * bool(failure.get("simulated"))


def _aftermath(tool: str, arguments: Json, jobs: "list[Job]") -> str:
    left = [job.record.id for job in jobs if job.record.state in ("running", "done")]
    if job_id := arguments.get("job_id") if tool == "job_wait" else next(iter(left), None):
        return (
            f"Stopped waiting, but the job was not cancelled. Collect it with `perplexity-agent jobs wait "
            f"{job_id}`, or stop it with `jobs cancel`."
        )
    return "Cancelled, at Perplexity too. Work done so far is billed." if jobs else "Cancelled."
