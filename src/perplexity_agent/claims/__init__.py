"""Checks whether a source states a claim, and finds the words that show it, with no model."""

from perplexity_agent.claims.batches import check
from perplexity_agent.claims.lexicon import language_of
from perplexity_agent.claims.quotes import locate_quote, surroundings
from perplexity_agent.claims.reports import check_cited, unstated_figures
from perplexity_agent.claims.values import Case, Flag, Mismatch, Quote, Source, Support, Verdict
from perplexity_agent.claims.verdicts import check_claim

__all__ = [
    "Case",
    "Flag",
    "Mismatch",
    "Quote",
    "Source",
    "Support",
    "Verdict",
    "check",
    "check_cited",
    "check_claim",
    "language_of",
    "locate_quote",
    "surroundings",
    "unstated_figures",
]
