"""Turns the overlap of a claim and its sources into a score from 0 to 1, by logistic regression."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from perplexity_agent.evidence import lexicon
from perplexity_agent.evidence.overlap import Overlap
from perplexity_agent.evidence.statement import names

_PAGE_PASSAGES = 30


class Features(NamedTuple):
    constant: float
    coverage: float  # of the claim, by the best passages
    ending: float  # of its last two terms, which are most often its point and not its subject
    gaps: float  # figures, names and absolutes that are nowhere in the sources
    gaps_in_page: float  # the same again for a whole page, whose silence says more than a snippet's
    strays: float  # figures that are in a source, but away from the best passages


# Printed by `benchmarks/claims.py --fit`.
WEIGHTS = Features(-0.6, 1.4, 0.8, -1.4, -1.5, -0.6)


def features(overlap: Overlap) -> Features:
    missing = overlap.missing
    gaps = sum(1.0 for token in missing if token.figure or lexicon.is_absolute(token.text))
    gaps += sum(1 - overlap.share(overlap.found, name) for name in names(overlap.claim))
    size = min(sum(len(page.passages) for page in overlap.pages) / _PAGE_PASSAGES, 1)
    strays = set(overlap.found) - overlap.covered
    return Features(
        constant=1,
        coverage=overlap.share(overlap.covered) ** 2,
        ending=overlap.share(overlap.found, overlap.claim[-2:]),
        gaps=math.log1p(gaps),
        gaps_in_page=math.log1p(gaps) * size,
        strays=any(overlap.tokens[term].figure for term in strays),
    )


def score(values: Features, weights: Sequence[float]) -> float:
    total = sum(value * weight for value, weight in zip(values, weights, strict=True))
    return 1 / (1 + math.exp(-total))
