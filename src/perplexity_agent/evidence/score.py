"""Turns the overlap of a claim and its sources into a score from 0 to 1."""

import math

from perplexity_agent.evidence.overlap import Overlap


def score(overlap: Overlap) -> float:
    missing = overlap.missing
    total = -3 + 5 * overlap.share(overlap.terms_at(overlap.cover(3)))
    total -= sum(1 for token in missing if token.figure or token.name)
    return 1 / (1 + math.exp(-max(total, -30)))
