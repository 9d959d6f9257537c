"""Checks a claim of a research report, which comes with the quote that its writer relied on."""

from collections.abc import Sequence
from dataclasses import replace

from perplexity_agent.evidence.claims import check_claim
from perplexity_agent.evidence.quotes import locate_quote
from perplexity_agent.evidence.values import MAX_QUOTES, Flag, Quote, Source, Verdict


def check_cited(
    claim: str, quote: str, sources: Sequence[Source], *, question: str = ""
) -> tuple[Verdict, list[Flag]]:
    verdict = check_claim(claim, sources, context=question)
    located = next((Quote(words, s.url) for s in sources if (words := locate_quote(quote, s.text))), None)
    flags = []
    if located:
        verdict = replace(verdict, evidence=(located, *verdict.evidence)[:MAX_QUOTES])
    else:
        flags.append(Flag("quote_not_found", "the quote is in none of the cited sources"))
    if verdict.unstated:
        flags.append(Flag("number_mismatch", "no cited source states " + ", ".join(verdict.unstated)))
    elif verdict.support == "unlikely":
        flags.append(Flag("not_supported", "; ".join(verdict.reasons)))
    return verdict, flags
