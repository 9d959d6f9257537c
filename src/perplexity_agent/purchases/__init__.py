"""Buys searches and Agent runs for a job: each within the budget, on the books, and only once."""

from perplexity_agent.purchases.buyer import Buyer
from perplexity_agent.purchases.usage import Usage

__all__ = ["Buyer", "Usage"]
