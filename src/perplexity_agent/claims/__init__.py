"""Checks whether a source states a claim, and finds the words that show it. Pure functions, no model."""

from perplexity_agent.claims.quotes import locate_quote
from perplexity_agent.claims.values import Flag, Quote, Source, Support, Verdict
from perplexity_agent.claims.verdicts import check_cited, check_claim, unstated_figures

__all__ = [
    "Flag",
    "Quote",
    "Source",
    "Support",
    "Verdict",
    "check_cited",
    "check_claim",
    "locate_quote",
    "unstated_figures",
]
