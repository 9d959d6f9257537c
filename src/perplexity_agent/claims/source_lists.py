"""Finds a document's lists of sources, in the forms that people and AIs write them."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from perplexity_agent.core.text.urls import find_urls

_LABEL = re.compile(
    r"[\s>]*+(?P<level>#*+)[\s*_]*+(?:\d{1,2}\.?\s)?(?:(?:key|main|cited|list of|notes and) )?"
    r"(?:sources?|references?|citations?|bibliography|works cited|footnotes|endnotes|links|further reading"
    r"|quellen|références|fuentes|referencias|fontes|参考(?:文献|资料|資料)?|来源|出典)"
    r"(?: (?:used|cited|consulted|list|(?:and|&) \w++(?: reading)?))?[\s*_#]*+(?:[:：][\s*_]*+|$|(?=\[1\]))",
    re.IGNORECASE,
)
_HEADING = re.compile(r"\s*+(#++)\s")
_BULLET = r"[\s>]*+(?:[-*+•]\s++)?[*_]{0,2}+"
_BRACKETED = re.compile(_BULLET + r"(?:source )?\\?[\[【]{1,2}(\d{1,3})\\?[\]】]", re.IGNORECASE)
_NUMBERED = re.compile(_BULLET + r"(?:\|\s*+\[?|\()?(\d{1,3})(?:\\?[.):]|\]?\s*+\||\s(?=[-–—]|http))(?!\d)")
_UNNUMBERED = re.compile(r"[\s>]*+(?:[-*+•]\s|<?https?://)")
_NEXT_ON_LINE = re.compile(r"\s(?=\[\d{1,3}\][ :])")
_MARKER = re.compile(r"[\[【](\d{1,3})(?:\\?[\]】](?!\()|[,–-])")


@dataclass
class _Entry:
    number: int | None
    line: int
    last_line: int
    url: str | None
    bracketed: bool


class SourceLists:
    """`lines` are the numbers of the lines that the lists take up, counted from 0."""

    def __init__(self, lines: Sequence[str], code: Set[int]) -> None:
        prose = ["" if at in code else line for at, line in enumerate(lines)]
        self.lines: set[int] = set()
        self._urls: defaultdict[int, list[tuple[int, str | None]]] = defaultdict(list)
        for section in _labelled_sections(prose):
            self.lines.update(section)
            self._add(_entries(prose, section))
        rest = ["" if at in self.lines else line for at, line in enumerate(prose)]
        entries = _entries(rest, range(len(rest)))
        self._add([entry for entry in entries if entry.bracketed and entry.url])
        if not self._urls:
            self._add(_closing_list(entries, rest))

    def url(self, number: int, line: int) -> str | None:
        """What a marker on a line points to. Of several lists, it means the next one."""
        entries = self._urls.get(number, [(0, None)])
        return next((url for at, url in entries if at >= line), entries[-1][1])

    def _add(self, entries: Sequence[_Entry]) -> None:
        # Markdown counts a list by itself, so its items may all be written "1." or have no number.
        counted = len({entry.number for entry in entries}) == 1 and not entries[0].bracketed
        for position, entry in enumerate(entries, 1):
            self.lines.update(range(entry.line, entry.last_line + 1))
            if number := position if counted else entry.number:
                self._urls[number].append((entry.line, entry.url))


def _labelled_sections(lines: Sequence[str]) -> Iterator[range]:
    """The lines of each list that has a label such as "Sources"."""
    end = 0
    for start, line in enumerate(lines):
        label = _LABEL.match(line) if start >= end else None
        if not label or (label.end() < len(line) and not _BRACKETED.match(line, label.end())):
            continue
        end, listed = start + 1, label.end() < len(line)
        while end < len(lines) and not _ends_list(lines[end], lines[end - 1], len(label["level"]), listed):
            listed = listed or "http" in lines[end]
            end += 1
        # Under a heading such as "Sources" there may be prose that cites its own.
        if any("http" in line for line in lines[start:end]):
            yield range(start, end)


def _ends_list(line: str, previous: str, level: int, listed: bool) -> bool:
    if heading := _HEADING.match(line):
        return not level or len(heading[1]) <= level
    starts_paragraph = bool(line[:1].strip()) and not previous.strip()
    is_entry = _BRACKETED.match(line) or _NUMBERED.match(line) or _UNNUMBERED.match(line)
    return starts_paragraph and listed and not is_entry and not (level and "http" in line)


def _entries(lines: Sequence[str], section: range) -> list[_Entry]:
    entries: list[_Entry] = []
    for at in section:
        label = _LABEL.match(lines[at])
        line = lines[at][label.end() :] if label else lines[at]
        for part in _NEXT_ON_LINE.split(line) if _BRACKETED.match(line) else [line]:
            url = next(iter(find_urls(html.unescape(part) if "&amp;" in part else part)), None)
            last = entries[-1] if entries else None
            if start := _BRACKETED.match(part) or _NUMBERED.match(part):
                entries.append(_Entry(int(start[1]), at, at, url, start.re is _BRACKETED))
            elif last and last.number and not last.url and part.strip() and _continues(last, at, part):
                last.url, last.last_line = url, at
            elif url and _UNNUMBERED.match(part):
                entries.append(_Entry(None, at, at, url, False))
    return entries


def _continues(entry: _Entry, at: int, line: str) -> bool:
    return at == entry.last_line + 1 or (at == entry.last_line + 2 and line.startswith((" ", "http")))


def _closing_list(entries: Sequence[_Entry], lines: Sequence[str]) -> Sequence[_Entry]:
    """The last numbered list, if markers before it need one. Otherwise its items are claims."""
    numbered = [entry for entry in entries if entry.number]
    first = len(numbered) - 1
    while first > 0 and numbered[first].line - numbered[first - 1].last_line <= 2:
        first -= 1
    closing = numbered[first:]
    if any(entry.url for entry in closing) and any(map(_MARKER.search, lines[: closing[0].line])):
        return closing
    return []
