"""Gives the verdict on a claim, and flags what is wrong with a report's citation."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.conflicts import find_conflicts
from perplexity_agent.claims.figures import Figure
from perplexity_agent.claims.index import addresses_checker, index_of
from perplexity_agent.claims.numerals import find_figures
from perplexity_agent.claims.overlap import Overlap
from perplexity_agent.claims.quotes import locate_quote
from perplexity_agent.claims.statement import Token, read
from perplexity_agent.claims.values import MAX_QUOTES, Flag, Quote, Source, Support, Verdict

# For `Overlap.features`, as `python -m benchmarks.claims --fit` prints them.
WEIGHTS = (-0.64, 1.91, -1.33, -0.72)
_MOST_IF_UNLIKELY, _UNDER_THE_CUT, _MOST_IF_UNCLEAR = 0.2, 0.49, 0.6
# The least that a `likely` claim has of each of these measures of its `Overlap`.
_COVERED, _ENDING, _COHESION = 0.65, 0.7, 0.5
# Shares of a claim: with less, a source is about something else, or is only its paywall.
_TOO_LITTLE, _BEYOND_A_NOTICE = 0.2, 0.6
# Of what a claim adds to its topic, an unbacked one has little in its quote, and not much in its sources.
_BACKED, _FOUND = 0.3, 0.4
_LONGEST_CLAIM, _WORDS_LISTED = 2000, 5
# Up to here, another language may write a number as a word.
_SPELT_OUT = 20
_LIST_NUMBER = re.compile(r"^[ \t>#*]{0,12}\d{1,3}[.)](?=[\s*])|\(\d\)|(?<=[:;,.] )\d\)", re.MULTILINE)


def check_claim(claim: str, sources: Sequence[Source], *, context: str = "") -> Verdict:
    """Whether the sources, taken together, state the claim. Figures in `context` are no mismatch."""
    return Check(claim, sources, context).verdict()


def check_cited(
    claim: str, quote: str, sources: Sequence[Source], *, question: str = ""
) -> tuple[Verdict, list[Flag]]:
    """The verdict on a claim that comes with its writer's quote, and whatever is wrong with the citation."""
    check = Check(claim, sources, question)
    verdict = check.verdict()
    located = next((Quote(words, s.url) for s in sources if (words := locate_quote(quote, s.text))), None)
    if not located:
        return verdict, [
            Flag("quote_not_found", "the quote is in none of the cited sources"),
            *check.flags(verdict),
        ]
    undecided = verdict.support in ("unclear", "unreachable") and not (check.foreign or check.conflicts)
    if undecided and check.is_unbacked(located.quote, " ".join([question, *(s.title for s in sources)])):
        reasons = ("the quote does not bear on the claim", check.shortfall())
        verdict = replace(
            verdict, support="unlikely", score=min(verdict.score, _MOST_IF_UNLIKELY), reasons=reasons
        )
    others = (q for q in verdict.evidence if q.quote not in located.quote and located.quote not in q.quote)
    return replace(verdict, evidence=(located, *others)[:MAX_QUOTES]), check.flags(verdict)


def unstated_figures(prose: str, sources: Sequence[Source], *, context: str = "") -> list[str]:
    """The figures in `prose` that are in no source's text, title or date, nor in `context`."""
    stated = [
        *_figures_in(context),
        *(figure for source in sources for _, figure in index_of(source).figures),
    ]
    figures = (figure for figure in _figures_in(_LIST_NUMBER.sub("", prose)) if not _is_own_count(figure))
    return list(dict.fromkeys(figure.text for figure in figures if not any(map(figure.stated_by, stated))))


class Check:
    """One claim against its sources: what was found, and the verdict that follows."""

    def __init__(self, claim: str, sources: Sequence[Source], context: str = "") -> None:
        claim = claim[:_LONGEST_CLAIM]
        spoken = lexicon.language_of(claim)
        tokens = read(claim, decimal_comma=lexicon.uses_decimal_comma(spoken))
        self.overlap = Overlap(tokens, [source for source in sources if index_of(source).passages])
        given = _figures_in(context)
        self._given = [t for t in self.overlap.missing if t.figure and any(map(t.figure.stated_by, given))]
        if terms := {token.term for token in self._given}:
            self.overlap = Overlap(
                [token for token in tokens if token.term not in terms], self.overlap.sources
            )
        self.foreign = self._is_foreign(spoken)
        self.conflicts = [] if self.foreign else find_conflicts(self.overlap)
        self.unstated = self._unstated()

    def verdict(self, weights: Sequence[float] = WEIGHTS) -> Verdict:
        overlap, found = self.overlap, self.overlap.share(self.overlap.found)
        if not overlap.indexes:
            return Verdict("unreachable", 0.0, reasons=("no source has any text",))
        if all(index.is_notice for index in overlap.indexes) and found < _BEYOND_A_NOTICE:
            return Verdict("unreachable", 0.0, reasons=("the source is a paywall, login or error notice",))
        value, reasons = score(overlap.features, weights), self._doubts()
        support: Support = "unclear"
        if self.foreign or not overlap.claim:
            value = min(value, _UNDER_THE_CUT)
        elif any(conflict.firm for conflict in self.conflicts):
            support, value = "unlikely", min(value, _MOST_IF_UNLIKELY)
        elif found < _TOO_LITTLE:
            support, value = "unlikely", min(value, _MOST_IF_UNLIKELY)
            reasons = ["the source says little or nothing about this", *reasons]
        elif value > _MOST_IF_UNCLEAR and not reasons and self._is_stated():
            support = "likely"
        else:
            value = min(value, _UNDER_THE_CUT if self.unstated else _MOST_IF_UNCLEAR)
            reasons = reasons or [self.shortfall()]
        quotes = tuple(map(overlap.quote, overlap.best))
        return Verdict(support, round(value, 3), quotes, tuple(reasons), self.unstated)

    def flags(self, verdict: Verdict) -> list[Flag]:
        """A wrong figure is flagged as that alone, although it also makes the verdict `unlikely`."""
        on_figures = [
            c for c in self.conflicts if c.token.figure and (c.firm or c.token.text in verdict.unstated)
        ]
        explained = {conflict.token.text for conflict in on_figures}
        mismatches = [conflict.reason for conflict in on_figures]
        mismatches += [
            f"the source does not state {text}" for text in verdict.unstated if text not in explained
        ]
        flags = [Flag("number_mismatch", "; ".join(mismatches))] if mismatches else []
        firm = [conflict for conflict in self.conflicts if conflict.firm]
        if verdict.support == "unlikely" and not (firm and all(conflict.token.figure for conflict in firm)):
            flags.append(Flag("not_supported", "; ".join(r for r in verdict.reasons if r not in mismatches)))
        return flags

    def is_unbacked(self, quote: str, topic: str) -> bool:
        """Whether claim and source share only their subject, as any search result on the question would."""
        overlap, subject = self.overlap, set(lexicon.concepts(topic))
        words = [token for token in overlap.claim if not token.light]
        backed = overlap.terms_at(overlap.best[:1]).union(
            () if addresses_checker(quote) else lexicon.concepts(quote)
        )
        if any(token.figure and token.figure.kind == "amount" and token.term in backed for token in words):
            return False
        return any(
            len(part) > 1
            and overlap.share(backed, part) < _BACKED
            and overlap.share(overlap.found, part) <= _FOUND
            for part in ([token for token in words if token.term not in subject], words[len(words) // 2 :])
        )

    def shortfall(self) -> str:
        """What the sources lack, when nothing in them speaks against the claim."""
        if words := [token for token in self.overlap.missing if not (token.light or token.figure)]:
            return _unmentioned(words)
        return "no passage of the source states the whole claim"

    def _is_foreign(self, spoken: str) -> bool:
        """Whether a source is in another language. Finding the claim's plain words overrules that guess."""
        overlap = self.overlap
        if all((index.language or "en") == (spoken or "en") for index in overlap.indexes):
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
        if absent := [
            t
            for t in overlap.missing
            if (t.vital or t.may_be_name) and not t.figure and t.text not in explained
        ]:
            reasons.append(_unmentioned(absent))
        if overlap.best and overlap.quote(overlap.best[0]).quote.endswith(("?", "？")):
            reasons.append("the closest passage is a question")
        return reasons


def score(features: Sequence[float], weights: Sequence[float]) -> float:
    return 1 / (1 + math.exp(-sum(value * weight for value, weight in zip(features, weights, strict=True))))


def _unmentioned(tokens: Iterable[Token]) -> str:
    return "the source does not mention " + ", ".join([f'"{token.text}"' for token in tokens][:_WORDS_LISTED])


def _figures_in(text: str) -> list[Figure]:
    return find_figures(text, decimal_comma=lexicon.uses_decimal_comma(lexicon.language_of(text)))


def _is_own_count(figure: Figure) -> bool:
    """Whether the writer is likely counting for themselves, as in "there are three reasons"."""
    return figure.casual or (figure.kind == "amount" and figure.text.isalpha() and figure.value <= 5)
