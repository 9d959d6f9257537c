"""A result as the content of a file, in the format that the file's suffix names."""

import json

from perplexity_agent.core.errors import InvalidArguments
from perplexity_agent.core.results import Result
from perplexity_agent.core.results.research import Findings
from perplexity_agent.core.results.verification import Verification
from perplexity_agent.render import audit, report, results
from perplexity_agent.render.html import as_html


def check_suffix(suffix: str) -> None:
    if suffix.lower() == ".pdf":
        raise InvalidArguments("A PDF cannot be written. Save it as .html, and print that from a browser.")
    if suffix.lower() in (".doc", ".odt", ".rtf"):
        raise InvalidArguments(f"A {suffix} file cannot be written. Save it as .docx.")


def content(result: Result, suffix: str) -> bytes:
    """Any suffix but `.html`, `.docx` and `.json` means Markdown."""
    check_suffix(suffix := suffix.lower())
    if suffix == ".json":
        return (json.dumps(without_layout(result).to_json(), ensure_ascii=False, indent=2) + "\n").encode()
    if suffix not in (".html", ".htm", ".docx"):
        return _markdown(result).encode()
    if not isinstance(result, Verification | Findings):
        raise InvalidArguments(f"Only a report or an audit can be saved as {suffix}. Use .md or .json.")
    sheet = audit.sheet_of(result) if isinstance(result, Verification) else audit.sheet_of_report(result)
    if suffix != ".docx":
        return as_html(sheet).encode()
    from perplexity_agent.render.word import as_word  # python-docx is slow to load.

    return as_word(sheet)


def without_layout(result: Result) -> Result:
    """As a program wants it: the layout only repeats the document."""
    return result.replace(layout=[]) if isinstance(result, Verification) else result


def _markdown(result: Result) -> str:
    if isinstance(result, Verification):
        return audit.as_markdown(audit.sheet_of(result))
    return report.as_file(result) if isinstance(result, Findings) else results.as_markdown(result)
