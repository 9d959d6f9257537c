"""Renumbers citation markers, so that `[n]` is the nth source."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from perplexity_agent.core.text import sentences
from perplexity_agent.perplexity.responses import Hit

_REFERENCE = r"(?:(?:web|page|file|fetch|source|result|image|attachment): ?\d{1,6}|\d{1,3})(?:[-–]\d{1,3})?"
_MARKER = re.compile(rf"\[({_REFERENCE}(?:[,;] ?{_REFERENCE}){{0,20}})\]", re.ASCII)
_FENCE = re.compile(r"[ \t>]*(?:[-*+] +|\d{1,3}\. +)?(`{3,}(?=[^`]*$)|~{3,})")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,3}[.)]) ")


@dataclass
class Cited:
    text: str
    sources: list[Hit] = field(default_factory=list)
    citing: list[str] = field(default_factory=list)
    """For each source, the sentences that cite it."""
    unmatched: list[str] = field(default_factory=list)


def renumber(text: str, hits: Sequence[Hit]) -> Cited:
    by_reference = _index(hits)
    cited = Cited("")
    numbers: dict[str, int] = {}
    positions: list[list[int]] = []

    def replacement(reference: str, position: int) -> str:
        hit = by_reference.get(reference.removeprefix("web:"))
        if hit is None:
            cited.unmatched.append(f"[{reference}]")
            return "[?]"
        if hit.url not in numbers:
            numbers[hit.url] = len(numbers) + 1
            cited.sources.append(hit)
            positions.append([])
        positions[numbers[hit.url] - 1].append(position)
        return f"[{numbers[hit.url]}]"

    pieces, done = [], 0
    for start, end in _prose(text):
        for marker in _MARKER.finditer(text, start, end):
            references = _references(marker[1])
            known = by_reference.keys() & references
            if len(references) > 1 and ":" not in marker[1] and ("0" in references or not known):
                continue  # An interval or a list, such as [0, 1].
            pieces += [
                text[done : marker.start()],
                *(replacement(each, marker.start()) for each in references),
            ]
            done = marker.end()
    cited.text = "".join([*pieces, text[done:]])
    spans = sentences.split(text) if positions else []
    cited.citing = [_sentences_at(text, spans, each) for each in positions]
    return cited


def numbers_cited(text: str, count: int) -> tuple[list[int], list[str]]:
    """Which of the sources 1 to `count` a text cites, and its markers that match none of them."""
    cited = renumber(text, [Hit(url=str(number), id=number) for number in range(1, count + 1)])
    return sorted(int(hit.url) for hit in cited.sources), list(dict.fromkeys(cited.unmatched))


def _references(marker: str) -> list[str]:
    """Those of `web:1-3; 7`, say, one by one."""
    references = []
    for part in re.split("[,;]", marker.replace(" ", "")):
        kind, colon, numbers = part.rpartition(":")
        first, *last = map(int, re.split("[-–]", numbers))
        spread = range(first, last[0] + 1) if last and 0 < last[0] - first < 20 else [first, *last]
        references += [f"{kind}{colon}{number}" for number in spread]
    return references


def _index(hits: Sequence[Hit]) -> dict[str, Hit]:
    """Results by id. An id that two pages share identifies neither."""
    index: dict[str, Hit] = {}
    clashes = {str(hit.id) for hit in hits if index.setdefault(str(hit.id), hit).url != hit.url}
    return {reference: hit for reference, hit in index.items() if reference not in clashes}


def _sentences_at(text: str, spans: list[tuple[int, int]], positions: list[int]) -> str:
    # One before the marker, which may follow its sentence's full stop.
    found = {
        max(bisect_right(spans, position - 1, key=lambda span: span[0]) - 1, 0) for position in positions
    }
    return " ".join(_MARKER.sub("", text[slice(*spans[index])]) for index in sorted(found) if spans)


def _prose(text: str) -> Iterator[tuple[int, int]]:
    """The spans that are outside code blocks and inline code."""
    fence, offset, may_indent, in_list = "", 0, True, False
    for line in text.split("\n"):
        opening = _FENCE.match(line)
        indented = line.startswith(("    ", "\t"))
        if fence:
            if opening and opening[1].startswith(fence) and not line[opening.end() :].strip():
                fence = ""
        elif opening:
            fence = opening[1]
        elif not line.strip():
            may_indent = True
        elif in_list or _LIST_ITEM.match(line) or not (indented and may_indent):
            yield from ((offset + start, offset + end) for start, end in _outside_backticks(line))
            may_indent = False
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and line[0] in " \t")
        offset += len(line) + 1


def _outside_backticks(line: str) -> Iterator[tuple[int, int]]:
    runs = list(re.finditer("`+", line))
    last = {run[0]: run for run in runs}
    start, opened = 0, ""
    for run in runs:
        if run[0] == opened:
            start, opened = run.end(), ""
        elif not opened and last[run[0]] is not run:
            yield start, run.start()
            opened = run[0]
    yield start, len(line)
