"""`perplexity-agent verify`."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import CallFailed, perform
from perplexity_agent.cli.exporting import check_stdout, deliver, output_option
from perplexity_agent.cli.launch import Options

FAILED = 3
_MOST_PIPED_BYTES = 20 * 1024 * 1024


@click.command()
@click.argument("report")
@output_option("the audit")
@click.option(
    "--strict", is_flag=True, help="Also fail for a dead link, an uncited figure, or nothing to check."
)
@click.option("--list", "list_only", is_flag=True, help="Print the claims and their addresses; fetch none.")
@parameters.checker
@parameters.as_json
@click.pass_obj
def verify(
    options: Options, /, report: str, output: Path | None, strict: bool, as_json: bool, **values: object
) -> None:
    """Check each sentence of a report against the source that it cites, and say what was not checked.

    REPORT is a Markdown, text, Word, PDF or HTML file, a URL, or - for stdin. The exit status is 3 if
    a sentence is unlikely. Needs no key, unless a model is the checker.

    \b
    Examples:
      perplexity-agent verify report.docx -o audit.html
      perplexity-agent verify report.md --json | jq .dead_links
    """
    from perplexity_agent.core.text.urls import is_web
    from perplexity_agent.service.operations.verify import Audit

    check_stdout(output, as_json)
    with TemporaryDirectory() as folder:
        name = "<stdin>" if report == "-" else report
        if is_web(report):
            subject = {"document": report}
        elif report != "-" and Path(report).is_file():
            if output and output.exists() and output.samefile(report):
                raise click.UsageError(f"-o would overwrite {report}. Give the audit another name.")
            subject = {"file": report}
        else:
            subject = {"file": str(_copied(report, Path(folder)))}
        try:
            audit = perform(options, "verify_claims", subject | values, as_json=False)
        except CallFailed as error:
            if (
                error.details["cause"] in ("unsupported", "too_large", "invalid_arguments")
                and "file" in subject
            ):
                raise click.UsageError(f"{name}: {error.message.replace(subject['file'], 'It')}") from None
            raise
    assert isinstance(audit, Audit) and audit.coverage
    deliver(audit.replace(file=name), output, as_json=as_json)
    gaps = (
        audit.dead_links or audit.coverage.uncited_figures or audit.summary.unreachable == audit.summary.total
    )
    if audit.summary.unlikely or (strict and gaps):
        sys.exit(FAILED)


def _copied(pipe: str, folder: Path) -> Path:
    """What a pipe holds, as a file. Its folder is empty, so that it can cite no local file."""
    try:
        with click.open_file(pipe, "rb") as stream:
            data = stream.read(_MOST_PIPED_BYTES + 1)
    except OSError as error:
        raise click.UsageError(f"{pipe}: {error.strerror}. Give a file, a URL, or - for stdin.") from None
    if len(data) > _MOST_PIPED_BYTES:
        raise click.UsageError("The input is over 20 MiB. Split it, or check that it is the right file.")
    is_html = re.match(rb"(?i)\W*<(?:!doctype html|html)", data)
    path = folder / ("report.html" if is_html else "report.md")
    path.write_bytes(data)
    return path
