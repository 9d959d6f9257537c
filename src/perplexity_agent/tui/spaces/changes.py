"""Tells a real change in a page or in search results from a shuffle or a new time stamp."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from perplexity_agent.core.text.passages import pieces
from perplexity_agent.core.text.urls import canonical
from perplexity_agent.store.spaces import Source
from perplexity_agent.tui.spaces.prose import without_links

_REMEMBERED_URLS = 2000
_MOMENT = r"""(?:\d[\d:./tz+-]*(?:st|nd|rd|th)?
    |[ap]m|utc|gmt|[ecmp][sd]t|ces?t|on|at|in|today|yesterday|m?s|seconds?
    |(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)
     (?:uary|ruary|ch|il|e|y|ust|tember|ober|ember|day|sday|nesday|rsday|urday)?)\b"""
_BOILERPLATE = re.compile(
    rf"""\b(?:updated|modified|refreshed|retrieved|checked|as\ of|(?:current|server)\ time
            |(?:page\ |^)(?:generated|rendered|served))(?:[\s:,*]+{_MOMENT}){{1,12}}
        |\b(?:\d+|an?)\ (?:sec|second|min|minute|hour|day|week|month|year)s?\ ago\b|\bjust\ now\b
        |\b\d[\d,.]{{0,12}}[km]?\ (?:views|visits|likes|shares|comments)\b
        |(?:©|\bcopyright\b)[\s©]*\d{{4}}(?:\s?[-–]\s?\d{{4}})?
        |\b(?:request|session|trace|ray)[ -]id:?\ [\w-]+""",
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^\d{1,3}[.)] ")


@dataclass(frozen=True)
class Change:
    baseline: list[str]
    """What the next check is compared with."""
    results: list[Source] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.results or self.removed or self.added)


def in_results(seen: Sequence[str], results: Sequence[Source]) -> Change:
    """A result is new only once: one that drops out and comes back is not."""
    now, known = {canonical(result.url): result for result in results}, set(seen)
    baseline = [*(url for url in seen if url not in now), *now][-_REMEMBERED_URLS:]
    return Change(baseline, results=[result for url, result in now.items() if url not in known])


def in_page(before: Sequence[str], markdown: str) -> Change:
    """The sentences that went and came. Their order and their links' targets do not count."""
    text = without_links(markdown)
    after = [" ".join(text[start:end].split()) for start, end in pieces(text)]
    return Change(after, removed=_only_in(before, after), added=_only_in(after, before))


def _only_in(these: Sequence[str], those: Sequence[str]) -> list[str]:
    unmatched = Counter(map(_gist, those))
    found = []
    for sentence in these:
        unmatched[gist := _gist(sentence)] -= 1
        if unmatched[gist] < 0 and any(character.isalnum() for character in gist):
            found.append(sentence)
    return found


def _gist(sentence: str) -> str:
    return _BOILERPLATE.sub("", _LIST_NUMBER.sub("", sentence.casefold()))
