"""`perplexity-agent verify`."""

import sys
from typing import BinaryIO

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import perform
from perplexity_agent.cli.launch import Options
from perplexity_agent.core.text.clean import open_text

UNLIKELY = 3
_MAX_BYTES = 10 * 1024 * 1024
_STRAY_ZEROS = 2
_NOT_TEXT = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a Word document or another archive",
    b"\xd0\xcf\x11\xe0": "a Word document",
    b"{\\rtf": "rich text",
}


@click.command()
@click.argument("file", type=click.File("rb"))
@parameters.checker
@parameters.as_json
@click.pass_obj
def verify(options: Options, file: BinaryIO, checker: str | None, as_json: bool) -> None:
    """Check each linked sentence of a Markdown or text FILE against the page that it cites.

    FILE may be - for stdin. The exit status is 3 if a sentence is unlikely. Needs no key, unless a
    model is the checker.

    \b
    Examples:
      perplexity-agent verify report.md
      perplexity-agent verify report.md --json | jq .dead_links
    """
    from perplexity_agent.cli.views.results import present
    from perplexity_agent.core.results.verification import Verification

    name = getattr(file, "name", "<stdin>")
    arguments = {"document": _text_of(file, name), "checker": checker}
    result = perform(options, "verify_claims", arguments, as_json=False)
    assert isinstance(result, Verification)
    present(result.replace(file=name), as_json=as_json)
    if result.summary.unlikely:
        sys.exit(UNLIKELY)


def _text_of(file: BinaryIO, name: str) -> str:
    data = file.read(_MAX_BYTES + 1)
    try:
        text = open_text(data).read()
    except UnicodeError:
        text = None
    kind = next((kind for start, kind in _NOT_TEXT.items() if data.startswith(start)), None)
    if kind or text is None or text[:1024].rstrip("\0").count("\0") > _STRAY_ZEROS:
        what = kind or "not text in a known encoding"
        raise click.UsageError(f"{name} is {what}. Save it as Markdown or plain text, in UTF-8.")
    if len(data) > _MAX_BYTES:
        raise click.UsageError(f"{name} is over 10 MiB. Split it, or check that it is the right file.")
    return text
