"""Checks a claim of a research report, which comes with the quote that its writer relied on."""

from collections.abc import Sequence
from dataclasses import replace

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.overlap import Overlap
from perplexity_agent.claims.quotes import locate_quote
from perplexity_agent.claims.screening import addresses_checker
from perplexity_agent.claims.values import MAX_QUOTES, Flag, Quote, Source, Verdict
from perplexity_agent.claims.verdicts import UNLIKELY_SCORE, Check

# Of what a claim adds to its topic, an unbacked one has little in its quote, and not much in its sources.
_BACKED, _FOUND = 0.3, 0.4


def check_cited(
    claim: str, quote: str, sources: Sequence[Source], *, question: str = ""
) -> tuple[Verdict, list[Flag]]:
    """The verdict on a claim against the sources that it cites, and whatever is wrong with the citation."""
    check = Check(claim, sources, question)
    verdict = check.verdict()
    located = next((Quote(words, s.url) for s in sources if (words := locate_quote(quote, s.text))), None)
    if located and verdict.support in ("unclear", "unreachable") and not (check.foreign or check.conflicts):
        topic = " ".join([question, *(source.title for source in sources)])
        if _is_unbacked(check.overlap, located.quote, topic):
            reasons = ("the quote does not bear on the claim", check.shortfall())
            verdict = replace(
                verdict, support="unlikely", score=min(verdict.score, UNLIKELY_SCORE), reasons=reasons
            )
    flags = _flags(check, verdict)
    if not located:
        return verdict, [Flag("quote_not_found", "the quote is in none of the cited sources"), *flags]
    others = (q for q in verdict.evidence if q.quote not in located.quote and located.quote not in q.quote)
    return replace(verdict, evidence=(located, *others)[:MAX_QUOTES]), flags


def _flags(check: Check, verdict: Verdict) -> list[Flag]:
    """A wrong figure is flagged as that alone, although it also makes the verdict `unlikely`."""
    on_figures = [
        c for c in check.conflicts if c.token.figure and (c.firm or c.token.text in verdict.unstated)
    ]
    explained = {conflict.token.text for conflict in on_figures}
    mismatches = [conflict.reason for conflict in on_figures]
    mismatches += [f"the source does not state {text}" for text in verdict.unstated if text not in explained]
    flags = [Flag("number_mismatch", "; ".join(mismatches))] if mismatches else []
    others = [reason for reason in verdict.reasons if reason not in mismatches]
    refuted_by = [conflict for conflict in check.conflicts if conflict.firm]
    if verdict.support == "unlikely" and not (refuted_by and set(refuted_by) <= set(on_figures)):
        flags.append(Flag("not_supported", "; ".join(others)))
    return flags


def _is_unbacked(overlap: Overlap, quote: str, topic: str) -> bool:
    """Whether claim and source share only their subject, as any search result on the question would."""
    quoted = set() if addresses_checker(quote) else set(lexicon.concepts(quote))
    subject = set(lexicon.concepts(topic))
    words = [token for token in overlap.claim if not token.light]
    backed = quoted | overlap.terms_at(overlap.best[:1])
    if any(token.figure and token.figure.kind == "amount" and token.term in backed for token in words):
        return False
    added = [token for token in words if token.term not in subject]
    return any(
        len(part) > 1
        and overlap.share(backed, part) < _BACKED
        and overlap.share(overlap.found, part) <= _FOUND
        for part in (added, words[len(words) // 2 :])
    )
