"""A research report as a Markdown file, with footnotes and quotes."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from perplexity_agent.cli.views.report import Claim, claims_of, conclusion
from perplexity_agent.text.jsontext import Json, member

_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|~$#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^(?=[-+=])|(?<=^\d)(?=[.)] )|(?<=^\d\d)(?=[.)] )")


def as_markdown(result: Json) -> str:
    return "\n\n".join(_blocks(result)) + "\n"


def _blocks(result: Json) -> Iterator[str]:
    report, claims = result["report"], claims_of(result)
    yield f"# {_text(result['question'])}"
    if result.get("simulated"):
        yield "**This report is simulated: its sources are made up.**"
    yield from (_text(paragraph) for paragraph in report["answer"].splitlines() if paragraph.strip())
    yield from _listed("Key findings", report["key_findings"])
    yield "## Claims"
    yield conclusion(claims)
    yield from map(_claim, claims)
    yield from _listed("Open questions", report["open_questions"])
    flags = member(result, "security_flags", "possible_prompt_injection_patterns") or ()
    suspect = [f"{flag.get('url', 'The report')} has text that may be aimed at an AI." for flag in flags]
    yield from _listed("Warnings", [*result.get("warnings", ()), *dict.fromkeys(suspect)])
    cited = {number for claim in claims for number in claim.sources}
    sources = {number: _link(source) for number, source in enumerate(result["sources"], 1)}
    if others := [f"- {link}" for number, link in sources.items() if number not in cited]:
        yield from ["## Other sources", "\n".join(others)]
    if cited:
        yield "\n".join(f"[^{number}]: {sources[number]}" for number in sorted(cited))


def _listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield from [f"## {title}", "\n".join(f"- {_text(item)}" for item in items)]


def _claim(claim: Claim) -> str:
    footnotes = "".join(f"[^{number}]" for number in claim.sources)
    verdict = f"**{claim.verdict}**" + "".join(f"; {as_code(problem)}" for problem in claim.problems)
    parts = [
        _text(claim.text) + footnotes,
        *(f"> {_text(each)}" for each in claim.quotes),
        f"Verdict: {verdict}",
    ]
    return "- " + "\n\n  ".join(parts)


def _link(source: Json) -> str:
    title, url = _text(source.get("title") or source["url"]), source["url"]
    if not url.lower().startswith(("http://", "https://")):
        return f"{title} {as_code(url)}"
    return f"[{title}]({quote(url, safe='%/:?#=&+,;@!$*~')})"


def _text(text: str) -> str:
    """One line that reads as it was written, whatever markup it holds."""
    return _BLOCK_MARKUP.sub(r"\\", _INLINE_MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def as_code(text: str) -> str:
    """Inert text: an invented address must not become a link."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "¦").split()) + "`"
