"""Research that can be checked: plan, search, dedupe, synthesize, validate, and then dig further."""

from perplexity_agent.research.investigation import Brief, Investigation

__all__ = ["Brief", "Investigation"]
