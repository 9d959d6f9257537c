"""`perplexity-agent fetch`."""

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import show_call
from perplexity_agent.cli.launch import Options


@click.command()
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
@click.option("-q", "--query", metavar="TEXT", help="Show only the passages that best match this.")
@parameters.as_json
@click.pass_obj
def fetch(options: Options, urls: tuple[str, ...], query: str | None, as_json: bool) -> None:
    """Read up to 10 web pages or PDFs as Markdown. With -, the URLs come from stdin. Needs no key.

    \b
    Examples:
      perplexity-agent fetch https://sqlite.org/wal.html > wal.md
      perplexity-agent fetch https://sqlite.org/wal.html -q "checkpoint starvation"
    """
    wanted = parameters.read_stdin().split() if urls == ("-",) else urls
    if not 0 < len(set(wanted)) <= 10:
        raise click.UsageError(f"Give 1 to 10 URLs, not {len(set(wanted))}.")
    show_call(options, "fetch_url", {"urls": wanted, "query": query}, as_json=as_json)
