"""Checks whether a source states a claim, and finds the words that show it. Pure functions, no model."""

from perplexity_agent.evidence.cited import check_cited
from perplexity_agent.evidence.claims import check_claim
from perplexity_agent.evidence.prose import unstated_figures
from perplexity_agent.evidence.quotes import locate_quote
from perplexity_agent.evidence.values import Flag, Quote, Source, Support, Verdict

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
