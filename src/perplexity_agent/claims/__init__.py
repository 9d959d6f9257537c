"""Checks whether a source states a claim, and finds the words that show it, with no model."""

from perplexity_agent.claims.batches import check
from perplexity_agent.claims.lexicon import language_of
from perplexity_agent.claims.quotes import find_quote, locate_quote, surroundings
from perplexity_agent.claims.values import Case, Mismatch, Quote, Source, Support, Verdict
from perplexity_agent.claims.verdicts import check_claim, unstated_figures

__all__ = [
    "Case",
    "Mismatch",
    "Quote",
    "Source",
    "Support",
    "Verdict",
    "check",
    "check_claim",
    "find_quote",
    "language_of",
    "locate_quote",
    "surroundings",
    "unstated_figures",
]
