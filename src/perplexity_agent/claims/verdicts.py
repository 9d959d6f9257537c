"""Gives the verdict on a claim."""

import math
from collections.abc import Sequence

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.conflicts import find_conflicts
from perplexity_agent.claims.figures import Figure
from perplexity_agent.claims.index import index_of
from perplexity_agent.claims.numerals import find_figures, prose_of
from perplexity_agent.claims.overlap import Overlap
from perplexity_agent.claims.statement import names, read
from perplexity_agent.claims.values import MAX_QUOTES, Mismatch, Source, Support, Verdict

# For `Overlap.features`, as `python -m benchmarks.claims --fit` prints them.
WEIGHTS = (-0.64, 1.91, -1.33, -0.72)
MOST_IF_UNLIKELY, _UNDER_THE_CUT, _MOST_IF_UNCLEAR = 0.2, 0.49, 0.6
# The least that a `likely` claim has of each of these measures of its `Overlap`.
_COVERED, _ENDING, _COHESION = 0.65, 0.7, 0.5
# Shares of a claim: with less, a source is about something else, or is only its paywall.
_TOO_LITTLE, _BEYOND_A_NOTICE = 0.2, 0.6
_LONGEST_CLAIM, _WORDS_LISTED = 2000, 5
# Up to here, another language may write a number as a word.
_SPELT_OUT = 20


def check_claim(claim: str, sources: Sequence[Source], *, context: str = "") -> Verdict:
    """Whether the sources, taken together, state the claim. Figures in `context` are no mismatch."""
    return Check(claim, sources, context).verdict()


class Check:
    """One claim against its sources: what was found, and the verdict that follows."""

    def __init__(self, claim: str, sources: Sequence[Source], context: str = "") -> None:
        claim = claim[:_LONGEST_CLAIM]
        spoken = lexicon.language_of(claim)
        tokens = read(claim, decimal_comma=lexicon.uses_decimal_comma(spoken))
        self.overlap = Overlap(tokens, [source for source in sources if index_of(source).passages])
        given = figures_in(context)
        self._given = [t for t in self.overlap.missing if t.figure and any(map(t.figure.stated_by, given))]
        # A table's headings are its author's own words, which the sources need not have.
        headings = [token for token in self.overlap.missing if token.label and token.in_row]
        if terms := {token.term for token in (*self._given, *headings)}:
            self.overlap = Overlap([t for t in tokens if t.term not in terms], self.overlap.sources)
        self.foreign = self._is_foreign(spoken)
        self.conflicts = [] if self.foreign else find_conflicts(self.overlap)
        self.unstated = self._unstated()

    def verdict(self, weights: Sequence[float] = WEIGHTS) -> Verdict:
        overlap, found = self.overlap, self.overlap.share(self.overlap.found)
        if not overlap.indexes:
            return Verdict("unreachable", 0.0, reasons=("no source has any text",))
        if all(index.is_notice for index in overlap.indexes) and found < _BEYOND_A_NOTICE:
            return Verdict("unreachable", 0.0, reasons=("the source is a paywall, login or error notice",))
        if all(source.unreadable for source in overlap.sources) and (
            self.unstated or found < _BEYOND_A_NOTICE
        ):
            return Verdict("unreachable", 0.0, reasons=("the page's own content could not be read",))
        value, reasons = score(overlap.features, weights), self._doubts()
        support: Support = "unclear"
        if self.foreign or not overlap.claim:
            value = min(value, _UNDER_THE_CUT)
        elif any(conflict.firm for conflict in self.conflicts):
            support, value = "unlikely", min(value, MOST_IF_UNLIKELY)
        elif found < _TOO_LITTLE:
            support, value = "unlikely", min(value, MOST_IF_UNLIKELY)
            reasons = ["the source says little or nothing about this", *reasons]
        elif value > _MOST_IF_UNCLEAR and not reasons and self._is_stated():
            support = "likely"
        else:
            value = min(value, _UNDER_THE_CUT if self.unstated else _MOST_IF_UNCLEAR)
            reasons = reasons or ["no passage of the source states the whole claim"]
        firm = [conflict for conflict in self.conflicts if conflict.firm]
        places = list(dict.fromkeys([*(c.place for c in firm if c.place), *overlap.best]))[:MAX_QUOTES]
        mismatches = dict.fromkeys(
            Mismatch(c.token.text, c.rival.text)
            for c in self.conflicts
            if c.token.figure and c.rival and c.place in places
        )
        quotes = tuple(map(overlap.quote, places))
        return Verdict(
            support, round(value, 3), quotes, tuple(reasons), self.unstated, bool(firm), tuple(mismatches)
        )

    def _is_foreign(self, spoken: str) -> bool:
        """Whether the sources' language is another. Finding the claim's plain words overrules that guess."""
        overlap = self.overlap
        differ = [(index.language or "en") != (spoken or "en") for index in overlap.indexes]
        if sum(differ) <= len(differ) / 4 and not any(differ[place.source] for place in overlap.best[:1]):
            return False
        plain = [token for token in overlap.claim if not (token.capital or token.figure)]
        # A synonym proves nothing here, since the lexicon has some words of other languages.
        quoted = " ".join(overlap.quote(place).quote for place in overlap.best).lower()
        spelt = {token.term for token in plain if token.text[:3].lower() in quoted}
        return overlap.share(spelt & overlap.found, plain) < 0.5

    def _unstated(self) -> tuple[str, ...]:
        figures = [token.figure for token in self.overlap.missing if token.figure]
        if self.foreign:
            # Month names, units and scale words do not translate, so only the digits can be compared.
            stated = {figure.digits for index in self.overlap.indexes for _, figure in index.figures}
            figures = [
                f for f in figures if f.kind != "date" and f.value > _SPELT_OUT and f.digits not in stated
            ]
        return tuple(dict.fromkeys(figure.text for figure in figures))

    def _is_stated(self) -> bool:
        overlap = self.overlap
        covered = overlap.share(overlap.covered)
        return covered >= _COVERED and overlap.ending >= _ENDING and overlap.cohesion >= _COHESION

    def _doubts(self) -> list[str]:
        """Every reason why the claim cannot be `likely`, whatever its score."""
        overlap = self.overlap
        if not overlap.claim:
            return ["the claim has no words to check"]
        explained = {conflict.token.text for conflict in self.conflicts}
        reasons = list(dict.fromkeys(conflict.reason for conflict in self.conflicts))
        reasons += [f"the source does not state {text}" for text in self.unstated if text not in explained]
        reasons += [f"only the question states {token.text}" for token in self._given]
        if self.foreign:
            return ["the claim and the source are in different languages", *reasons]
        vital = {
            *names(overlap.claim),
            *(token for token in overlap.claim if token.vital and not token.figure),
        }
        if absent := [token for token in overlap.missing if token in vital and token.text not in explained]:
            listed = ", ".join(f'"{token.text}"' for token in absent[:_WORDS_LISTED])
            reasons.append(f"the source does not mention {listed}")
        if overlap.best and overlap.quote(overlap.best[0]).quote.endswith(("?", "？")):
            reasons.append("the closest passage is a question")
        return reasons


def score(features: Sequence[float], weights: Sequence[float]) -> float:
    return 1 / (1 + math.exp(-sum(value * weight for value, weight in zip(features, weights, strict=True))))


def figures_in(text: str) -> list[Figure]:
    return find_figures(prose_of(text), decimal_comma=lexicon.uses_decimal_comma(lexicon.language_of(text)))
