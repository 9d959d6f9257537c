"""Writes Markdown in which the web's words stay words."""

import re
from urllib.parse import quote

from perplexity_agent.store.passages import Source

_SYNTAX = re.compile(r"[\\`*\[\]<|~]|(?<!\w)_|_(?!\w)|^[#>+=-]")
_NUMBERED = re.compile(r"^\d+(?=[.)](?: |$))")
_LINK = re.compile(r"!?\[([^\[\]]{0,500})\]\([^()\s]{0,2000}\)")
_CITATION = re.compile(r" ?(?<!\w)\[\d{1,3}\](?!\()")
_WEB = re.compile(r"https?://[^\s/]", re.IGNORECASE)


def is_web(url: str) -> bool:
    return _WEB.match(url) is not None


def escape(text: str) -> str:
    """One line that Markdown shows as it is."""
    return _NUMBERED.sub(r"\g<0>\\", _SYNTAX.sub(r"\\\g<0>", " ".join(text.split())))


def without_links(markdown: str) -> str:
    return _LINK.sub(r"\1", markdown)


def without_citations(markdown: str) -> str:
    return _CITATION.sub("", markdown)


def link(source: Source) -> str:
    """A tab that is not a page is named with its kind instead."""
    title = escape(source.title or source.url)
    if not is_web(source.url):
        return f"{title} ({escape(source.url.partition(':')[0])})"
    return f"[{title}]({quote(source.url, safe='%/:?#@!$&*+,;=~')})"


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size or seconds == size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{max(seconds, 0):.0f} s"
