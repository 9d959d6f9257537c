"""A source, split up and indexed once for any number of claims."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

from perplexity_agent.evidence import language, lexicon
from perplexity_agent.evidence.figures import Figure, find_figures
from perplexity_agent.evidence.screening import addresses_checker, is_notice
from perplexity_agent.evidence.statement import Token
from perplexity_agent.evidence.values import Source
from perplexity_agent.text import sentences
from perplexity_agent.text.passages import PASSAGE_CHARS, cut
from perplexity_agent.text.sentences import Span

HEADER = -1
ROOT_LETTERS = 4
_LONG_NAME = re.compile(r"[A-Z][a-z]++(?: (?:(?:of|for|and|the) ){0,2}[A-Z][a-z]++)++")
_LINK_TARGET = re.compile(r"\]\([^()\s]{1,500}+\)|https?://[!-~¡-ӿ]++")


class Page:
    """`passages` are the quotable parts. The title and date count as stated, as passage `HEADER`."""

    def __init__(self, source: Source) -> None:
        self._text, self._header = source.text, f"{source.title}\n{source.date}"
        self._spans = _spans_for_readers(source.text)
        self.passages = [source.text[start:end] for start, end in self._spans]
        self.language = language.language_of(" ".join(self.passages))
        self.decimal_comma = language.uses_decimal_comma(self.language)
        self.is_notice = is_notice(self.passages)
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        for at, passage in enumerate([self._header, *self.passages], HEADER):
            for term in {*lexicon.concepts(_LINK_TARGET.sub(" ", passage)), *lexicon.terms_by_place(passage)}:
                self._postings[term].append(at)

    @cached_property
    def figures(self) -> list[tuple[int, Figure]]:
        """Each figure with the number of its passage."""
        figures = [(HEADER, figure) for figure in find_figures(self._header)]
        starts = [start for start, _ in self._spans]
        for figure in find_figures(self._text, decimal_comma=self.decimal_comma):
            at = bisect_right(starts, figure.start) - 1
            if at >= 0 and figure.start < self._spans[at][1]:
                figures.append((at, figure))
        return figures

    def find(self, token: Token) -> set[int]:
        """The numbers of the passages that state a word or figure."""
        if token.figure:
            return {at for at, figure in self.figures if token.figure.stated_by(figure)}
        return self.holding(token.term)

    def holding(self, term: str) -> set[int]:
        return set(self._postings.get(term, ()))

    def passage(self, at: int) -> str:
        return self._header if at == HEADER else self.passages[at]

    def with_acronym(self, letters: str) -> set[int]:
        holding = {at for term in lexicon.concepts(letters) for at in self.holding(term)}
        return {at for at in holding if letters in self.passage(at).replace(".", "")}

    @cached_property
    def terms_by_root(self) -> dict[str, list[str]]:
        roots: dict[str, list[str]] = {}
        for term in self._postings:
            roots.setdefault(term[:ROOT_LETTERS], []).append(term)
        return roots

    @cached_property
    def letters(self) -> str:
        return "".join([self._header, *self.passages]).lower().replace(" ", "").replace("-", "")

    @cached_property
    def initials(self) -> list[tuple[int, str]]:
        """The initials of each name of several words, with its passage."""
        return [
            (at, "".join(filter(str.isupper, name)))
            for at in range(HEADER, len(self.passages))
            for name in _LONG_NAME.findall(self.passage(at))
        ]


_pages: WeakKeyDictionary[Source, Page] = WeakKeyDictionary()


def page_of(source: Source) -> Page:
    """The source's index, which lasts as long as the source does."""
    page = _pages.get(source)
    if page is None:
        page = _pages[source] = Page(source)
    return page


def _spans_for_readers(text: str) -> list[Span]:
    """The passages of a text, less the sentences that are written for a checker."""
    spans = sentences.split(text)
    if addresses_checker(text):
        spans = [(start, end) for start, end in spans if not addresses_checker(text[start:end])]
    return [piece for span in spans for piece in cut(text, span, PASSAGE_CHARS)]
