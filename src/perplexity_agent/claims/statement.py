"""Reads one sentence closely: its content words and figures, their clauses, and what is negated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.figures import Figure
from perplexity_agent.claims.notation import NOT_PROSE
from perplexity_agent.claims.numerals import find_figures
from perplexity_agent.core.text.words import fold, is_unspaced, word_pattern, word_set

_NOT_PROSE = re.compile(NOT_PROSE)
_CLAUSE_MARK = re.compile(r"[,;:()|—，；、]| [-–] |[.!?]\s|。")
_CONJUNCTIONS = word_set("and but while whereas although though because however yet which")
_FILLERS = word_set("a an the has have had will also its their")
_NOT_NEGATING = re.compile(
    r"(?i)not (?:only|just|until|least|many)|no(?:\.? ?\d| (?:doubt|\w{1,6} than))|nothing but"
)
_UNSPACED_NEGATOR = re.compile(
    r"不(?![仅但过同断少久])|[没沒]|未(?![来來満])|[无無]法|并非|ない|なかっ|ません|않|없"
)
_AFTER_THE_VERB = word_set("ない なかっ ません 않 없")


@dataclass(slots=True, eq=False)
class Token:
    """A content word or a figure. `link` holds the small words before it, and "," for punctuation."""

    text: str
    term: str
    clause: int
    link: tuple[str, ...]
    figure: Figure | None = None
    capital: bool = False
    name: bool = False
    negated: bool = False

    @property
    def light(self) -> bool:
        return not self.name and (self.term in lexicon.LIGHT or self.term in lexicon.DIRECTIONS)

    @property
    def vital(self) -> bool:
        """Whether it is a figure, a name or a word such as "only", which no paraphrase could leave out."""
        return bool(self.figure) or self.name or self.text.lower() in lexicon.ABSOLUTES

    @property
    def inflected(self) -> bool:
        """Whether it ends as common words do, and names seldom."""
        return self.text.endswith(("s", "ing", "ly", "ed", "ion"))

    @property
    def opposites(self) -> frozenset[str]:
        return lexicon.opposites(self.text, self.term)

    @property
    def joint(self) -> frozenset[str]:
        """The words of `link` that say how the token relates to the one before."""
        return frozenset(self.link) - _FILLERS

    @property
    def opens_negation(self) -> bool:
        return self.negated and any(map(lexicon.is_negator, self.link))

    def stated_by(self, other: "Token") -> bool:
        if self.figure and other.figure:
            return self.figure.stated_by(other.figure)
        return self.term == other.term


Statement = Sequence[Token]


class Difference(NamedTuple):
    """A token of the claim that a sentence disagrees on, why, and whether the reading is beyond doubt."""

    token: Token
    reason: str
    sure: bool


def read(text: str, *, decimal_comma: bool = False) -> Statement:
    text = _NOT_PROSE.sub(" ", text)
    tokens: list[Token] = []
    link: list[str] = []
    clause = position = 0
    negated = False
    found: Sequence[str]
    for start, word, figure in _words_and_figures(text, find_figures(text, decimal_comma=decimal_comma)):
        folded, gap = fold(word), text[position:start]
        opens = not position or ". " in gap or ":" in gap
        position = max(position, start + len(word))
        if (gap != " " and _CLAUSE_MARK.search(gap)) or folded in _CONJUNCTIONS:
            clause, negated = clause + 1, False
            link.append(",")
        if figure:
            found = [f"#{figure.kind} {figure.value} {figure.day or (figure.unit and figure.unit.dimension)}"]
        elif tokens and folded == "free" and _is_free_of(tokens[-1], text, start):
            found, tokens[-1].negated = [], True
        elif (lexicon.is_negator(folded) or not word.isascii()) and _negates(text, start, word, opens):
            found, negated = [], True
            if tokens and word in _AFTER_THE_VERB:
                tokens[-1].negated = True
        else:
            found = _terms(text, start, word)
        if not found:
            link.append(folded)
            continue
        capital = not figure and word[0].isupper()
        name = capital and (
            not opens or not word[1:].islower() or text[position : position + 2].strip().isupper()
        )
        for term in found:
            shown = term if is_unspaced(word) and term in word else word
            denied = negated or link[-1:] == ["non"]
            tokens.append(Token(shown, term, clause, tuple(link), figure, capital, name, denied))
            link.clear()
    return tokens


def clauses(statement: Statement) -> list[Statement]:
    grouped: dict[int, list[Token]] = {}
    for token in statement:
        grouped.setdefault(token.clause, []).append(token)
    return list(grouped.values())


def names(statement: Statement) -> list[Statement]:
    """Each run of capitalised words that is a name, such as "Bank of England"."""
    runs: list[list[Token]] = [[]]
    for token in statement:
        if not token.capital or token.link not in ((), ("of",), ("for",), ("of", "the")):
            runs.append([])
        if token.capital:
            runs[-1].append(token)
    return [run for run in runs if any(token.name for token in run)]


def _words_and_figures(text: str, figures: list[Figure]) -> Iterator[tuple[int, str, Figure | None]]:
    position = 0
    for figure in figures:
        yield from _words(text, position, figure.start)
        yield figure.start, figure.text, None if figure.casual else figure
        position = max(position, figure.end)
    yield from _words(text, position, len(text))


def _words(text: str, start: int, end: int) -> Iterator[tuple[int, str, None]]:
    """Where no spaces set a negator apart, it is cut out of its run of characters."""
    for negator in () if text.isascii() else _UNSPACED_NEGATOR.finditer(text, start, end):
        yield from (
            (word.start(), word.group(), None)
            for word in word_pattern().finditer(text, start, negator.start())
        )
        yield negator.start(), negator.group(), None
        start = negator.end()
    yield from ((word.start(), word.group(), None) for word in word_pattern().finditer(text, start, end))


def _terms(text: str, start: int, word: str) -> Sequence[str]:
    if word in lexicon.BY_PLACE and (term := lexicon.term_by_place(text, start)):
        return [term]
    if word.lower() in lexicon.DIRECTIONS:
        return [word.lower()]
    return lexicon.concepts_of_word(word)


def _is_free_of(previous: Token, text: str, start: int) -> bool:
    """Whether "free" is that of "gluten-free" or "is gluten free", and not that of "offers free shipping"."""
    lead = text[start - 1]
    return lead == "-" or (
        text.endswith(f"{previous.text} ", 0, start) and previous.link[-1:] in (("is",), ("are",))
    )


def _negates(text: str, start: int, word: str, opens: bool) -> bool:
    if not word.isascii() and _UNSPACED_NEGATOR.fullmatch(word):
        return True
    if word.istitle() and not opens:
        return False
    return lexicon.is_negator(fold(word)) and not _NOT_NEGATING.match(text, start)
