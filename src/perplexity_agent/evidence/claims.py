"""Gives the verdict on a claim."""

import re
from collections.abc import Iterable, Sequence

from perplexity_agent.evidence import language
from perplexity_agent.evidence.conflicts import Conflict, find_conflicts
from perplexity_agent.evidence.figures import Figure, find_figures
from perplexity_agent.evidence.overlap import Overlap
from perplexity_agent.evidence.page import page_of
from perplexity_agent.evidence.score import score
from perplexity_agent.evidence.statement import Token, read
from perplexity_agent.evidence.values import MAX_QUOTES, Source, Support, Verdict

_LIKELY = 0.65
_JUST_UNDER_THE_CUT = 0.49
_REFUTED = 0.2
# A source with less of a claim than this is about something else.
_TOO_LITTLE = 0.3
_LONGEST_CLAIM = 2000
_WORDS_LISTED = 5
_LIST_NUMBER = re.compile(r"^[ \t>#*]{0,12}\(?\d{1,3}[.)](?=[\s*])", re.MULTILINE)


def check_claim(claim: str, sources: Sequence[Source], *, context: str = "") -> Verdict:
    """Whether the sources, taken together, state the claim. Figures in `context` need no source."""
    return judge(claim, overlap_of(claim, sources, context))[0]


def overlap_of(claim: str, sources: Sequence[Source], context: str) -> Overlap:
    tokens = read(claim[:_LONGEST_CLAIM], decimal_comma=_has_decimal_comma(claim))
    return Overlap(tokens, [source for source in sources if page_of(source).passages])


def judge(claim: str, overlap: Overlap) -> tuple[Verdict, list[Conflict]]:
    if not overlap.pages:
        return Verdict("unreachable", 0.0, reasons=("no source has any text",)), []
    evidence = tuple(map(overlap.quote, overlap.cover(MAX_QUOTES)))
    missing = overlap.missing
    unstated = tuple(token.text for token in missing if token.figure)
    conflicts = find_conflicts(overlap)
    value = score(overlap)
    support: Support = "unclear"
    if any(c.firm for c in conflicts) or overlap.share(overlap.found) < _TOO_LITTLE:
        support, value = "unlikely", min(value, _REFUTED)
    elif value >= _LIKELY and not unstated and not conflicts:
        support = "likely"
    return Verdict(
        support, round(value, 3), evidence, tuple(c.reason for c in conflicts), unstated
    ), conflicts


def unstated_figures(prose: str, sources: Sequence[Source], *, context: str = "") -> list[str]:
    """The figures in `prose` that are in no source's text, title or date, nor in `context`."""
    stated = _figures(context) + [figure for source in sources for _, figure in page_of(source).figures]
    figures = (figure for figure in _figures(_LIST_NUMBER.sub("", prose)) if not figure.casual)
    return list(dict.fromkeys(figure.text for figure in figures if not any(map(figure.stated_by, stated))))


def _figures(text: str) -> list[Figure]:
    return find_figures(text, decimal_comma=_has_decimal_comma(text))


def _has_decimal_comma(text: str) -> bool:
    return language.uses_decimal_comma(language.language_of(text))
