"""`perplexity-agent verify`."""

import sys
from typing import BinaryIO

import click

from perplexity_agent.cli import parameters, views
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.running import run_on
from perplexity_agent.cli.views import verdicts
from perplexity_agent.cli.views.activity import Activity
from perplexity_agent.core.text.clean import clean, open_text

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
    from perplexity_agent.claims.documents import cited_sentences
    from perplexity_agent.cli.batches import verify_all

    name = getattr(file, "name", "<stdin>")
    sentences = cited_sentences(_text_of(file, name))
    with Activity() as activity:
        result = run_on(
            options,
            lambda runtime: verify_all(runtime, name, sentences, checker or "lexical", activity),
            needs_key=checker == "model",
        )
    views.present(result, None if as_json else verdicts.show)
    if result["summary"]["unlikely"]:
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
    # Line by line, since a form feed must not shift the line numbers.
    return "\n".join(clean(line).replace("\n", " ") for line in text.split("\n"))
