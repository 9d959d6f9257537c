"""Finds a claim's words where a source writes them another way."""

from collections.abc import Iterator
from itertools import pairwise
from os.path import commonprefix

from perplexity_agent.evidence import lexicon
from perplexity_agent.evidence.page import ROOT_LETTERS, Page
from perplexity_agent.evidence.statement import Statement, Token, names
from perplexity_agent.text.words import word_set

_NATIONAL_ENDINGS = word_set("n an ian es ish i ic")
_LONGEST_ENDING = 3
_SHORTEST_PART = 3
_LONGEST_COMPOUND = 24


def find_variants(claim: Statement, page: Page) -> Iterator[tuple[Token, set[int]]]:
    """Words of the claim, each with the passages that have a related form, a compound or an acronym of it."""
    for token in claim:
        if token.term.isalpha() and not page.holding(token.term):
            yield token, _related(token, page) | _in_two_words(token, page) | _spelt_out(token, page)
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
    root = len(commonprefix([token.term, term]))
    short, long = sorted((token.term[root:], term[root:]), key=len)
    if token.name:
        return root >= ROOT_LETTERS and short in ("", "a", "e", "i", "o") and long in _NATIONAL_ENDINGS
    return root >= ROOT_LETTERS + bool(short) and len(long) <= _LONGEST_ENDING + (root > ROOT_LETTERS)


def _related(token: Token, page: Page) -> set[int]:
    akin = (term for term in page.terms_by_root.get(token.term[:ROOT_LETTERS], ()) if are_akin(token, term))
    return {at for term in akin for at in page.holding(term)}


def _in_two_words(token: Token, page: Page) -> set[int]:
    word = token.text[:_LONGEST_COMPOUND]
    halves = ((word[:at], word[at:]) for at in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1))
    return {
        at
        for first, second in halves
        for at in _holding(first, page) & _holding(second, page)
        if word.lower() in page.passage(at).lower().replace("-", "").replace(" ", "")
    }


def _spelt_out(token: Token, page: Page) -> set[int]:
    letters = token.text.replace(".", "")
    if len(letters) < 2 or not letters.isupper():
        return set()
    return {at for at, initials in page.initials if letters in initials}


def _holding(word: str, page: Page) -> set[int]:
    terms = lexicon.concepts(word)
    return page.holding(terms[0]) if len(terms) == 1 else set()
