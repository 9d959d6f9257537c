"""`perplexity-agent fetch`."""

import os
from pathlib import Path
from typing import Any

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import show_call
from perplexity_agent.cli.launch import Options

_FILE_SUFFIXES = (".pdf", ".docx", ".html", ".htm", ".md", ".txt", ".json", ".xml")


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="URL|FILE...")
@click.option("-q", "--query", metavar="TEXT", help="Show only the passages that best match this.")
@click.option("-s", "--section", metavar="HEADING", help="Show only the section with this heading or #id.")
@click.option(
    "--view",
    type=click.Choice(["text", "outline", "links"]),
    help="Show the headings with their sizes, or all of the links, which --query ranks.",
)
@click.option("--max-chars", type=int, metavar="N", help="Show at most this much of each page.")
@click.option("--offset", type=int, metavar="N", help="Read on from where --max-chars stopped.")
@click.option("--links/--no-links", default=True, help="Keep or drop the targets of links.")
@parameters.as_json
@click.pass_obj
def fetch(options: Options, /, targets: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Read up to 10 web pages or files as Markdown. With -, URLs come from stdin. Needs no key.

    \b
    Examples:
      perplexity-agent fetch https://sqlite.org/wal.html > wal.md
      perplexity-agent fetch https://sqlite.org/wal.html -q "checkpoint starvation"
      perplexity-agent fetch https://sqlite.org/wal.html --section Checkpointing
      perplexity-agent fetch report.docx --view outline
    """
    files: tuple[str, ...] = ()
    if targets == ("-",):
        # A list that was piped in may come from the web, so it cannot name files.
        urls = tuple(dict.fromkeys(parameters.read_stdin().split()))
    else:
        files = tuple(filter(_is_file, dict.fromkeys(targets)))
        urls = tuple(target for target in dict.fromkeys(targets) if target not in files)
    if not 0 < len(urls + files) <= 10:
        raise click.UsageError(f"Give 1 to 10 URLs, not {len(urls + files)}. A file counts as one.")
    show_call(options, "fetch_url", {"urls": urls, "files": files, **values}, as_json=as_json)


def _is_file(target: str) -> bool:
    """A mistyped file name counts too, so that it is not looked up in DNS."""
    if "://" in target or target.startswith("//"):
        return False
    path = Path(target)
    # Unlike `Path`'s methods, these do not raise for a name that is too long.
    is_there, folder_is_there = os.path.isfile(path), os.path.isdir(path.parent)  # noqa: PTH112, PTH113
    looks_like_one = folder_is_there and path.suffix.lower() in _FILE_SUFFIXES
    return is_there or looks_like_one or path.is_absolute() or target.startswith(".")
