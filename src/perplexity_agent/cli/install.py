"""`perplexity-agent install`."""

import os
import shlex
import sys
from pathlib import Path

import click

from perplexity_agent.cli.clients import CLIENTS, Config, Unusable, editing, entries
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.saving import back_up, save
from perplexity_agent.cli.views.screen import DOUBT, GOOD, Screen, at_home, stderr
from perplexity_agent.core.errors import Error, StorageError
from perplexity_agent.core.text.jsontext import Json

_NETWORK = ("HTTPS_PROXY", "ALL_PROXY", "SSL_CERT_FILE")


@click.command()
@click.argument("which", type=click.Choice(list(CLIENTS), case_sensitive=False), metavar="CLIENT")
@click.option("--print", "only_print", is_flag=True, help="Show the entry, and change nothing.")
@click.option("--file", type=click.Path(dir_okay=False, path_type=Path), help="Edit this config instead.")
@click.option("--name", default=entries.NAME, show_default=True, metavar="NAME", help="The entry's name.")
@click.option("--force", is_flag=True, help="Replace another program's entry of that name.")
@click.pass_obj
def install(
    options: Options, which: str, only_print: bool, file: Path | None, name: str, force: bool
) -> None:
    """Register the server with an MCP client. The rest of its config stays as it is, and is backed up.

    CLIENT is claude-code, claude-desktop, cursor, vscode, codex, gemini or hermes. The entry holds no
    key: `login` saves that. It does carry any --env-file, --functions or --demo that you give here.

    \b
    Examples:
      perplexity-agent install claude-code
      perplexity-agent install cursor --file .cursor/mcp.json
      perplexity-agent install hermes --print
    """
    client = CLIENTS[which]
    path = file or client.path()
    entry = entries.entry_for(client, options.as_arguments())
    snippet = editing.put(client.syntax, "", [client.section, name], entry)
    if only_print:
        screen = Screen(stderr())
        screen.line((f"This goes in {at_home(path)}:", "quiet"), wrap=False)
        Screen().verbatim(snippet)
    else:
        screen = Screen()
        try:
            entry = _register(screen, Config.read(client, path), name, entry, force)
        except (Unusable, StorageError) as error:
            screen.verbatim(snippet)
            raise Error(
                f"{error} Nothing was changed: fix it and retry, or add the entry above by hand."
            ) from None
    for advice in _advice(client, entry):
        screen.line(advice, lead=DOUBT)


def _register(screen: Screen, config: Config, name: str, entry: Json, force: bool) -> Json:
    title, existing = config.client.title, config.servers.get(name)
    if existing and entries.is_ours(existing):
        entry = entries.refreshed(existing, entry)
    elif existing and not (force or _may_replace(config, name)):
        raise Error(
            f"{config.path} already has an entry named {name}, for another program, so nothing was changed. "
            "Replace it with --force, or keep both with --name."
        )
    if entry == existing:
        screen.line(f"{title} already has this entry, so nothing was changed.", lead=GOOD)
        return entry
    data = config.with_entry(name, entry)
    backup = back_up(config.path, config.data) if config.data else None
    save(config.path, data)
    screen.line(f"Registered with {title} as {name}. {config.client.reload} to load the tools.", lead=GOOD)
    facts = {"config": at_home(config.path), "backup": backup and at_home(backup)}
    for label, fact in (
        facts | {"command": shlex.join(map(str, [entry["command"], *entry["args"]]))}
    ).items():
        if fact:
            screen.line(fact, lead=(f"  {label:<9}", "quiet"), wrap=False)
    return entry


def _may_replace(config: Config, name: str) -> bool:
    question = f"{config.client.title} already has an entry named {name}, for another program. Replace it?"
    return sys.stdin.isatty() and click.confirm(question, err=True)


def _advice(client: entries.Client, entry: Json) -> list[str]:
    advice = []
    if "--demo" in entry["args"]:
        advice.append("Its results will be simulated. Install again without --demo for real ones.")
    elif problem := entries.key_problem(entry):
        advice.append(f"{client.title} will not find a key. {problem}")
    if unshared := [name for name in _NETWORK if os.environ.get(name) or os.environ.get(name.lower())]:
        advice.append(
            f"{client.title} may not pass on {' or '.join(unshared)}. If so, add that to the entry's env."
        )
    if "archive-v0" in Path(entry["command"]).parts:
        advice.append(
            "This copy lives in uv's cache, which gets pruned. Use `uv tool install`, and install again."
        )
    return advice
