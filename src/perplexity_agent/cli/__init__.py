"""The command line: one module per command."""

from typing import Any

import click

from perplexity_agent import __version__
from perplexity_agent.launch import Options, serve


@click.group(invoke_without_command=True)
@click.option("--transport", type=click.Choice(["stdio", "http"]), default="stdio")
@click.option("--env-file")
@click.option("--functions")
@click.option("--demo", is_flag=True)
@click.version_option(__version__)
@click.pass_context
def main(context: click.Context, /, **options: Any) -> None:
    """With no command, serve MCP."""
    context.obj = Options(**options)
    if context.invoked_subcommand is None:
        serve(context.obj)


def run() -> None:
    main(prog_name="perplexity-agent")
