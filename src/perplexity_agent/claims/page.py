"""A source, split up and indexed once for any number of claims."""

import re
from bisect import bisect_left
from functools import cached_property
from weakref import WeakKeyDictionary

from perplexity_agent.claims import language, lexicon, units
from perplexity_agent.claims.figures import Figure
from perplexity_agent.claims.notation import cue_of
from perplexity_agent.claims.numerals import find_figures
from perplexity_agent.claims.screening import addresses_checker, is_notice
from perplexity_agent.claims.statement import Token
from perplexity_agent.claims.values import Source
from perplexity_agent.core.text import sentences
from perplexity_agent.core.text.passages import PASSAGE_CHARS, cut
from perplexity_agent.core.text.sentences import Span
from perplexity_agent.core.text.words import terms_of_word

HEADER = -1
_NUMBER_TERMS = {
    term
    for word in (*units.NUMBER_WORDS, *units.SCALES, "half", "quarter", "decade")
    for term in terms_of_word(word)
}
_LONG_NAME = re.compile(r"[A-Z][a-z]++(?: (?:(?:of|for|and|the) ){0,2}[A-Z][a-z]++)++")
_LINK_TARGET = re.compile(r"\]\([^()\s]{1,500}+\)|https?://[!-~¡-ӿ]++")


class Page:
    """`passages` are the quotable parts. The title and date count as stated, as passage `HEADER`."""

    def __init__(self, source: Source) -> None:
        self._header = f"{source.title}\n{source.date}"
        self.passages = [source.text[start:end] for start, end in _spans_for_readers(source.text)]
        self.language = language.language_of(" ".join(self.passages))
        self.decimal_comma = language.uses_decimal_comma(self.language)
        self.is_notice = is_notice(self.passages)
        self._numbered = list(enumerate([self._header, *self.passages], HEADER))
        self._terms = [(at, _terms(passage)) for at, passage in self._numbered]
        self._vocabulary = set[str]().union(*(terms for _, terms in self._terms))
        self._figures: dict[int, list[Figure]] = {}

    @cached_property
    def figures(self) -> list[tuple[int, Figure]]:
        """Each figure with the number of its passage."""
        return [(at, figure) for at, _ in self._numbered for figure in self._figures_at(at)]

    def find(self, token: Token) -> set[int]:
        """The numbers of the passages that state a word or figure."""
        figure = token.figure
        if not figure:
            return self.holding(token.term)
        cue = cue_of(figure)
        cued = {at for at, passage in self._numbered if cue.search(passage)}
        if figure.kind == "amount":
            cued.update(at for at, terms in self._terms if not terms.isdisjoint(_NUMBER_TERMS))
        return {at for at in cued if any(map(figure.stated_by, self._figures_at(at)))}

    def _figures_at(self, at: int) -> list[Figure]:
        if at not in self._figures:
            decimal_comma = self.decimal_comma and at != HEADER
            self._figures[at] = find_figures(self.passage(at), decimal_comma=decimal_comma)
        return self._figures[at]

    def holding(self, term: str) -> set[int]:
        return {at for at, terms in self._terms if term in terms} if term in self._vocabulary else set()

    def passage(self, at: int) -> str:
        return self._header if at == HEADER else self.passages[at]

    def with_acronym(self, letters: str) -> set[int]:
        holding = {at for term in lexicon.concepts(letters) for at in self.holding(term)}
        return {at for at in holding if letters in self.passage(at).replace(".", "")}

    def terms_from(self, root: str) -> list[str]:
        """The terms that start with these letters."""
        return self._sorted[bisect_left(self._sorted, root) : bisect_left(self._sorted, root + "\uffff")]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._vocabulary)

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


def _terms(passage: str) -> set[str]:
    prose = _LINK_TARGET.sub(" ", passage) if "](" in passage or "://" in passage else passage
    return {*lexicon.concepts(prose), *lexicon.terms_by_place(passage)}


def _spans_for_readers(text: str) -> list[Span]:
    """The passages of a text, less the sentences that are written for a checker."""
    spans = sentences.split(text)
    if addresses_checker(text):
        spans = [(start, end) for start, end in spans if not addresses_checker(text[start:end])]
    return [piece for span in spans for piece in cut(text, span, PASSAGE_CHARS)]
