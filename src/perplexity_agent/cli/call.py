"""`perplexity-agent call`."""

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import perform
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.text.jsontext import Json, loads


def _tool_names(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    from perplexity_agent.service.catalog import TOOLS

    return [name for name in TOOLS if name.startswith(start)]


@click.command()
@click.argument("tool", required=False, shell_complete=_tool_names)
@click.argument("arguments", default="{}", metavar="[JSON]")
@click.option("--schema", is_flag=True, help="Print the tool's arguments instead of calling it.")
@click.pass_obj
def call(options: Options, tool: str | None, arguments: str, schema: bool) -> None:
    """Call any tool, and print its JSON. JSON may be - for stdin. With no TOOL, list them.

    \b
    Examples:
      perplexity-agent call server_metrics
      perplexity-agent call finance_search --schema
      perplexity-agent call --demo perplexity_search '{"query": "tidal power"}'
    """
    from perplexity_agent.cli.views.results import present
    from perplexity_agent.service.catalog import TOOLS, no_such_tool

    screen = Screen()
    if tool is None:
        for name, each in TOOLS.items():
            lead = name.ljust(max(map(len, TOOLS)) + 2)
            screen.line(each.description.partition(". ")[0], lead=(lead, "accent"))
    elif tool not in TOOLS:
        raise click.UsageError(no_such_tool(tool, TOOLS))
    elif schema:
        screen.json({"description": TOOLS[tool].description, **TOOLS[tool].request.flat_schema()})
    else:
        present(perform(options, tool, _parsed(arguments), as_json=True), as_json=True)


def _parsed(text: str) -> Json:
    example = """Give an object such as '{"query": "tidal power"}', or - to read it from stdin."""
    try:
        value = loads(parameters.read_stdin() if text == "-" else text)
    except ValueError as error:
        raise click.UsageError(f"The arguments are not JSON ({error}). {example}") from None
    if not isinstance(value, dict):
        raise click.UsageError(f"The arguments are not a JSON object. {example}")
    return value
