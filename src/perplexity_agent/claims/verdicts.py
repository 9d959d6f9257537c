"""Gives the verdict on a claim."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from perplexity_agent.claims import language, score
from perplexity_agent.claims.conflicts import Conflict, find_conflicts
from perplexity_agent.claims.overlap import Overlap
from perplexity_agent.claims.page import page_of
from perplexity_agent.claims.prose import figures_in
from perplexity_agent.claims.statement import Token, read
from perplexity_agent.claims.values import Source, Support, Verdict

UNLIKELY_SCORE = 0.2
_UNDER_THE_CUT, _MOST_IF_UNCLEAR = 0.49, 0.6
# The least that a `likely` claim has of each of these measures of its `Overlap`.
_COVERED, _ENDING, _COHESION = 0.6, 0.7, 0.5
# Shares of a claim: with less, a source is about something else, or is only its paywall.
_TOO_LITTLE, _BEYOND_A_NOTICE = 0.2, 0.6
_LONGEST_CLAIM = 2000
_WORDS_LISTED = 5
# Up to here, another language may write a number as a word.
_SPELT_OUT = 20


def check_claim(claim: str, sources: Sequence[Source], *, context: str = "") -> Verdict:
    """Whether the sources, taken together, state the claim. Figures in `context` are no mismatch."""
    return Check(claim, sources, context).verdict()


class Check:
    """One claim against its sources: what was found, and the verdict that follows."""

    def __init__(self, claim: str, sources: Sequence[Source], context: str = "") -> None:
        claim = claim[:_LONGEST_CLAIM]
        self._language = language.language_of(claim)
        tokens = read(claim, decimal_comma=language.uses_decimal_comma(self._language))
        readable = [source for source in sources if page_of(source).passages]
        self.overlap = Overlap(tokens, readable)
        given = figures_in(context)
        self._given = [t for t in self.overlap.missing if t.figure and any(map(t.figure.stated_by, given))]
        if self._given:
            terms = {token.term for token in self._given}
            self.overlap = Overlap([token for token in tokens if token.term not in terms], readable)

    def verdict(self, weights: Sequence[float] = score.WEIGHTS) -> Verdict:
        overlap = self.overlap
        if not overlap.pages:
            return Verdict("unreachable", 0.0, reasons=("no source has any text",))
        if all(page.is_notice for page in overlap.pages) and overlap.share(overlap.found) < _BEYOND_A_NOTICE:
            return Verdict("unreachable", 0.0, reasons=("the source is a paywall, login or error notice",))
        value = score.score(score.features(overlap), weights)
        support: Support = "unclear"
        reasons = self._doubts()
        if self.foreign or not overlap.claim:
            value = min(value, _UNDER_THE_CUT)
        elif any(conflict.firm for conflict in self.conflicts):
            support, value = "unlikely", min(value, UNLIKELY_SCORE)
        elif overlap.share(overlap.found) < _TOO_LITTLE:
            support, value = "unlikely", min(value, UNLIKELY_SCORE)
            reasons = ["the source says little or nothing about this", *reasons]
        elif self.unstated or self._has_other_subject():
            value = min(value, _UNDER_THE_CUT)
        elif value > _MOST_IF_UNCLEAR and not reasons and self._is_stated():
            support = "likely"
        if support == "unclear":
            value, reasons = min(value, _MOST_IF_UNCLEAR), reasons or [self.shortfall()]
        quotes = tuple(map(overlap.quote, overlap.best))
        return Verdict(support, round(value, 3), quotes, tuple(reasons), self.unstated)

    @cached_property
    def foreign(self) -> bool:
        """Whether a source is in another language. Finding the claim's plain words overrules that guess."""
        overlap = self.overlap
        plain = [token for token in overlap.claim if not (token.capital or token.figure)]
        if not any(language.differ(self._language, page.language) for page in overlap.pages):
            return False
        # A synonym proves nothing here, since the lexicon has some words of other languages.
        spelt = {t.term for t in plain if any(t.text[:3].lower() in page.letters for page in overlap.pages)}
        return overlap.share(spelt.intersection(overlap.found), plain) < 0.5

    @cached_property
    def conflicts(self) -> list[Conflict]:
        return [] if self.foreign else find_conflicts(self.overlap)

    @cached_property
    def unstated(self) -> tuple[str, ...]:
        figures = [token.figure for token in self.overlap.missing if token.figure]
        if self.foreign:
            # Month names, units and scale words do not translate, so only the digits can be compared.
            stated = {figure.digits for page in self.overlap.pages for _, figure in page.figures}
            figures = [
                f for f in figures if f.kind != "date" and f.value > _SPELT_OUT and f.digits not in stated
            ]
        return tuple(dict.fromkeys(figure.text for figure in figures))

    def shortfall(self) -> str:
        """What the sources lack, when nothing in them speaks against the claim."""
        if words := [token for token in self.overlap.missing if not (token.light or token.figure)]:
            return f"the source does not mention {_listed(words)}"
        return "no passage of the source states the whole claim"

    def _has_other_subject(self) -> bool:
        """Whether just the opening word is replaced, which the score cannot recognise as a name."""
        opener = self.overlap.claim[0]
        replaced = any(conflict.token is opener for conflict in self.conflicts)
        return replaced and not opener.inflected and self.overlap.missing == [opener]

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
        compared = {word for word, than in pairwise(overlap.claim) if "than" in than.link and not than.figure}
        vital = (
            token for token in overlap.missing if (token.vital or token in compared) and not token.figure
        )
        if absent := [token for token in vital if token.text not in explained]:
            reasons.append(f"the source does not mention {_listed(absent)}")
        if overlap.best and overlap.quote(overlap.best[0]).quote.endswith(("?", "？")):
            reasons.append("the closest passage is a question")
        return reasons


def _listed(tokens: Iterable[Token]) -> str:
    return ", ".join([f'"{token.text}"' for token in tokens][:_WORDS_LISTED])
