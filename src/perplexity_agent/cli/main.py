"""The group of commands, and what is set up before any of them runs."""

import io
import logging
import os
import sys
from pathlib import Path

import click

from perplexity_agent import __version__
from perplexity_agent.cli.group import Commands, shared_options
from perplexity_agent.cli.launch import Options, serve

# Each name is also that of a module here, and of the command in it.
SECTIONS = {
    "Start": {
        "demo": "See it work on a simulator, with no key",
        "login": "Check and save your API key",
        "install": "Register the server with an MCP client",
        "doctor": "Find what is wrong, and how to fix it",
    },
    "Use": {
        "search": "Search the web",
        "ask": "Get an answer with numbered sources",
        "research": "Get a report whose claims are checked against its sources",
        "fetch": "Read web pages and PDFs as Markdown",
        "verify": "Check a document's sentences against the pages that they cite",
        "call": "Call any tool, and print its JSON",
        "tui": "Browse, chat and monitor in a terminal app",
        "watch": "Add, list and run monitors of searches and pages",
    },
    "Manage": {
        "history": "Search, show or erase earlier results",
        "jobs": "List, collect or cancel slow calls",
        "usage": "Show the spend by day, tool and owner",
        "token": "Add, list or revoke the tokens of the HTTP server",
        "completion": "Print the script that completes commands in your shell",
    },
}


@click.group(
    cls=Commands,
    sections=SECTIONS,
    params=shared_options(),
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--transport",
    type=click.Choice(["stdio", "http"], case_sensitive=False),
    help="How to serve MCP.  [default: stdio]",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def main(context: click.Context, transport: str | None) -> None:
    """Web search, grounded answers and checked research from Perplexity. With no command, serves MCP.

    \b
    Examples:
      perplexity-agent demo
      perplexity-agent login && perplexity-agent install claude-code
      perplexity-agent ask "What changed in Python 3.14?"
    """
    options = context.ensure_object(Options)
    if context.invoked_subcommand is None:
        options.transport = "http" if transport == "http" else "stdio"
        serve(options)
    elif transport:
        raise click.UsageError("--transport is for serving, so it cannot go with a command.")


def run() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # Whoever started us had closed it.
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper) and mode == "w":
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Settings warn as they are read, which is before the redacted log can be set up.
    logging.basicConfig(format="warning: %(message)s")
    main(prog_name="perplexity-agent")
