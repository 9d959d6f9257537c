"""Decides which differences between a claim and the sentences of its sources count against it."""

from collections.abc import Iterator
from dataclasses import dataclass

from perplexity_agent.claims.differences import differences
from perplexity_agent.claims.overlap import Overlap, Place
from perplexity_agent.claims.page import HEADER
from perplexity_agent.claims.statement import Difference, Statement, Token, clauses
from perplexity_agent.claims.tables import misplaced

# The share of a claim's other terms that a sentence must hold to be on the same matter, and to refute it.
_RELATED, _CLOSE = 0.5, 0.75
_WORTH_READING = 0.4
_NEARLY = 0.85
_SENTENCES_TRIED = 4
_SHORTEST_CLAUSE = 3


@dataclass(frozen=True)
class Conflict:
    """A `firm` conflict refutes the claim; any other only casts doubt on it."""

    reason: str
    firm: bool
    token: Token


def find_conflicts(overlap: Overlap) -> list[Conflict]:
    """The conflicts of the whole claim, and of each long clause, with the sentences that best match it."""
    claim = overlap.claim
    parts = [clause for clause in clauses(claim) if _SHORTEST_CLAUSE <= len(clause) < len(claim)]
    compared: dict[Place, list[Difference]] = {}
    found: dict[Token, Conflict] = {}
    for part in (claim, *parts):
        places = overlap.ranked({token.term for token in part})[:_SENTENCES_TRIED]
        words = [token for token in part if not token.figure]
        shares = {place: overlap.share(overlap.held[place], words) for place in places}
        least = max([_WORTH_READING, *(share * _RELATED for share in shares.values())])
        places = [place for place in places if shares[place] >= least]
        for place in set(places) - compared.keys():
            compared[place] = list(differences(claim, overlap.statement(place), overlap.held[place]))
        for conflict in _conflicts(overlap, part, {place: compared[place] for place in places}):
            found.setdefault(conflict.token, conflict)
    for token, reason in misplaced(overlap):
        found.setdefault(token, Conflict(reason, False, token))
    return list(found.values())


def _conflicts(
    overlap: Overlap, part: Statement, compared: dict[Place, list[Difference]]
) -> Iterator[Conflict]:
    """A difference stands unless a sentence about as close to the rest of the claim agrees with it."""
    for place, found in compared.items():
        header = overlap.terms_at([Place(place.source, HEADER)])
        for token, reason, sure in found:
            if token not in part or (token.figure and token.term in header):
                continue
            rest = [
                other for other in part if other.term != token.term and not (token.figure and other.figure)
            ]
            closeness = {other: overlap.share(overlap.held[other], rest) for other in compared}
            agreeing = (
                closeness[other]
                for other, its in compared.items()
                if token.term in overlap.held[other] and all(d.token is not token for d in its)
            )
            closest = closeness[place] >= max(_RELATED, _NEARLY * max(closeness.values()))
            if closest and max(agreeing, default=0) < _NEARLY * closeness[place]:
                enough = part is overlap.claim or len(rest) >= _SHORTEST_CLAUSE
                yield Conflict(reason, sure and enough and closeness[place] >= _CLOSE, token)
