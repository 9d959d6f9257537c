"""Turns the overlap of a claim and its sources into a score from 0 to 1, by logistic regression."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from perplexity_agent.claims.overlap import Overlap

_PAGE_PASSAGES = 30


class Features(NamedTuple):
    constant: float
    backing: float  # how much of the claim is found, and above all of its ending
    gaps: float  # figures (twice), names and absolutes that are nowhere in the sources
    strays: float  # figures and names that the best passages lack, in a whole page and not a snippet


# Printed by `python -m benchmarks.claims --fit`.
WEIGHTS = Features(constant=-0.64, backing=1.91, gaps=-1.33, strays=-0.72)


def features(overlap: Overlap) -> Features:
    tokens = overlap.tokens.values()
    strays = sum(1 for token in tokens if (token.figure or token.name) and token.term not in overlap.covered)
    size = min(sum(len(page.passages) for page in overlap.pages) / _PAGE_PASSAGES, 1)
    return Features(
        constant=1,
        backing=(overlap.share(overlap.covered) + 2 * overlap.ending) / 3,
        gaps=math.log1p(sum(2 if token.figure else token.vital for token in overlap.missing)),
        strays=math.log1p(strays) * size,
    )


def score(values: Features, weights: Sequence[float]) -> float:
    total = sum(value * weight for value, weight in zip(values, weights, strict=True))
    return 1 / (1 + math.exp(-total))
