"""Where in its sources each part of a claim is found."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from perplexity_agent.evidence.page import HEADER, page_of
from perplexity_agent.evidence.statement import Statement, Token, read
from perplexity_agent.evidence.values import MAX_QUOTES, Quote, Source
from perplexity_agent.evidence.variants import find_variants
from perplexity_agent.text.passages import rarity

_LIGHT_WEIGHT = 0.3


class Place(NamedTuple):
    source: int
    passage: int


class Overlap:
    """The terms of a claim, and the passages of its sources that hold them."""

    def __init__(self, claim: Statement, sources: Sequence[Source]) -> None:
        self.claim = claim
        self.sources = sources
        self.pages = [page_of(source) for source in sources]
        self.tokens = {token.term: token for token in reversed(claim)}
        self.held: defaultdict[Place, set[str]] = defaultdict(set)
        for number, page in enumerate(self.pages):
            exact = ((token, page.find(token)) for token in self.tokens.values())
            for token, passages in chain(exact, find_variants(claim, page)):
                for passage in passages:
                    self.held[Place(number, passage)].add(token.term)
        self._rarity = rarity(list(self.held.values()))
        self._quotable = sorted(place for place in self.held if place.passage != HEADER)

    @property
    def found(self) -> Collection[str]:
        return self._rarity.keys()

    @cached_property
    def missing(self) -> list[Token]:
        """The claim's words and figures that are nowhere in the sources, in order."""
        return [
            token for token in self.claim if token.term not in self.found and self.tokens[token.term] is token
        ]

    def share(self, terms: Collection[str], of: Iterable[Token] | None = None) -> float:
        """How much of the claim, or of a part of it, these terms make up."""
        weights = {token.term: weight(token) for token in (self.claim if of is None else of)}
        total = sum(weights.values())
        return sum(value for term, value in weights.items() if term in terms) / total if total else 0.0

    def ranked(self, terms: Collection[str]) -> list[tuple[float, Place]]:
        """The passages that hold any of these terms, with their scores, best first."""
        worth = {term: self._rarity[term] * weight(self.tokens[term]) for term in terms if term in self.found}
        scored = ((math.fsum(worth.get(t, 0) for t in self.held[place]), place) for place in self._quotable)
        return sorted((entry for entry in scored if entry[0]), key=lambda entry: -entry[0])

    @cached_property
    def best(self) -> list[Place]:
        """The passages to quote, each the best for what those before it left out."""
        chosen: list[Place] = []
        wanted = set(self.tokens)
        while len(chosen) < MAX_QUOTES and (ranking := self.ranked(wanted)):
            chosen.append(ranking[0][1])
            wanted -= self.held[chosen[-1]]
        return chosen

    @cached_property
    def covered(self) -> set[str]:
        """The terms in the best passages, and in the titles and dates that those stand under."""
        return self.terms_at([*self.best, *(Place(place.source, HEADER) for place in self.best)])

    def terms_at(self, places: Iterable[Place]) -> set[str]:
        return {term for place in places for term in self.held.get(place, ())}

    def quote(self, place: Place) -> Quote:
        return Quote(self.pages[place.source].passages[place.passage], self.sources[place.source].url)

    def statement(self, place: Place) -> Statement:
        return read(self.quote(place).quote, decimal_comma=self.pages[place.source].decimal_comma)


def weight(token: Token) -> float:
    return _LIGHT_WEIGHT if token.light else 1.0
