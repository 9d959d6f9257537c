"""Finds the figures in a report's prose that none of its sources states."""

import re
from collections.abc import Iterable, Sequence

from perplexity_agent.claims import language
from perplexity_agent.claims.figures import Figure
from perplexity_agent.claims.numerals import find_figures
from perplexity_agent.claims.page import page_of
from perplexity_agent.claims.values import Source

_LIST_NUMBER = re.compile(r"^[ \t>#*]{0,12}\d{1,3}[.)](?=[\s*])|\(\d\)|(?<=[:;,.] )\d\)", re.MULTILINE)


def unstated_figures(prose: str, sources: Sequence[Source], *, context: str = "") -> list[str]:
    """The figures in `prose` that are in no source's text, title or date, nor in `context`."""
    stated = _distinct([*figures_in(context), *(f for source in sources for _, f in page_of(source).figures)])
    figures = _distinct(f for f in figures_in(_LIST_NUMBER.sub("", prose)) if not _is_own_count(f))
    return list(dict.fromkeys(figure.text for figure in figures if not any(map(figure.stated_by, stated))))


def figures_in(text: str) -> list[Figure]:
    return find_figures(text, decimal_comma=language.uses_decimal_comma(language.language_of(text)))


def _distinct(figures: Iterable[Figure]) -> list[Figure]:
    return list({(f.text, f.value, f.unit, f.hedge): f for f in figures}.values())


def _is_own_count(figure: Figure) -> bool:
    """Whether the writer is likely counting for themselves, as in "there are three reasons"."""
    return figure.casual or (figure.kind == "amount" and figure.text.isalpha() and figure.value <= 5)
