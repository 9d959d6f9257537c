"""Finds a claim's words where a source writes them another way."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from operator import eq

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.page import HEADER, Page
from perplexity_agent.claims.statement import Statement, Token, names
from perplexity_agent.core.text.words import fold, word_set

_NATIONAL_ENDINGS = word_set("n an ian es ish i ic")
_ROOT_LETTERS, _LONGEST_ENDING = 4, 3
_SHORTEST_COMPOUND = 5


def find_variants(claim: Statement, page: Page) -> Iterator[tuple[Token, set[int]]]:
    """Words of the claim, each with the passages that have a related form, a compound or an acronym of it."""
    for token in claim:
        if token.term.isalpha() and not page.holding(token.term):
            yield token, _related(token, page) | _run_together(token, page) | _spelt_out(token, page)
    for first, second in pairwise(claim):
        if not (second.link or first.figure or second.figure):
            joined = _holding(first.text + second.text, page)
            yield from ((first, joined), (second, joined))
    for name in names(claim):
        for length in range(2, min(len(name), 5) + 1):
            for start in range(len(name) - length + 1):
                words = name[start : start + length]
                abbreviated = page.with_acronym("".join(token.text[0] for token in words))
                yield from ((token, abbreviated) for token in words)


def are_akin(token: Token, term: str) -> bool:
    """Whether a term is another form of a word. Names are held close: Austria is not Australia."""
    root = len(list(takewhile(bool, map(eq, token.term, term))))
    short, long = sorted((token.term[root:], term[root:]), key=len)
    if token.capital:
        return root >= _ROOT_LETTERS and short in ("", "a", "e", "i", "o") and long in _NATIONAL_ENDINGS
    is_ending = len(long) <= _LONGEST_ENDING + (root > _ROOT_LETTERS) and long != "less"
    return root >= _ROOT_LETTERS + bool(short) and is_ending


def _related(token: Token, page: Page) -> set[int]:
    akin = (term for term in page.terms_from(token.term[:_ROOT_LETTERS]) if are_akin(token, term))
    return {at for term in akin for at in page.holding(term)}


def _run_together(token: Token, page: Page) -> set[int]:
    """Finds "dataset" as "data set", and a name in an address or in words that a page has glued together."""
    word = fold(token.text).removesuffix("'s").removesuffix("s")
    if len(word) < _SHORTEST_COMPOUND or word not in page.letters:
        return set()
    spelling = re.compile(rf"(?:\b|(?<=[a-z])(?=[A-Z]))(?i:{'[ -]?'.join(map(re.escape, word))})s?(?![a-z])")
    return {at for at in range(HEADER, len(page.passages)) if spelling.search(page.passage(at))}


def _spelt_out(token: Token, page: Page) -> set[int]:
    letters = token.text.replace(".", "")
    if len(letters) < 2 or not letters.isupper():
        return set()
    return {at for at, initials in page.initials if letters in initials}


def _holding(word: str, page: Page) -> set[int]:
    terms = lexicon.concepts(word)
    return page.holding(terms[0]) if len(terms) == 1 else set()
