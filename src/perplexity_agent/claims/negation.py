"""Notices when only one of a claim and a sentence negates a word that both have."""

from collections.abc import Iterator, Set

from perplexity_agent.claims.statement import Difference, Statement, Token, clauses

_REACH = 2


def negations(claim: Statement, sentence: Statement, shared: Set[str]) -> Iterator[Difference]:
    mine, theirs = _heads(claim, shared), _heads(sentence, shared)
    both = {head.term for head in mine} & {head.term for head in theirs}
    only_mine = [head for head in mine if head.term not in both and _affirms(sentence, head.term)]
    only_theirs = [head for head in theirs if head.term not in both and _affirms(claim, head.term)]
    # A negation that both have may sit on different words: "no ship sank", "the ships did not sink".
    if only_mine and (len(only_theirs) == len(theirs) or len(mine) > len(theirs)):
        yield negated(only_mine[0], sure=not theirs or _stands_apart(sentence, only_mine[0].term))
    elif only_theirs and (len(only_mine) == len(mine) or len(theirs) > len(mine)):
        head = next(token for token in claim if token.term == only_theirs[0].term)
        yield negated(head, by_source=True, sure=not mine or _stands_apart(claim, head.term))


def negated(token: Token, *, by_source: bool = False, sure: bool = True) -> Difference:
    one, other = ("source", "claim") if by_source else ("claim", "source")
    return Difference(token, f'the {one} negates "{token.text}", the {other} does not', sure)


def _heads(statement: Statement, shared: Set[str]) -> list[Token]:
    """The first shared word after each negation."""
    heads = []
    for clause in clauses([token for token in statement if token.negated]):
        heads += [token for token in clause[:_REACH] if token.term in shared][:1]
    return heads


def _stands_apart(statement: Statement, term: str) -> bool:
    """Whether a term occurs in a clause that negates nothing."""
    plain = (clause for clause in clauses(statement) if not any(token.negated for token in clause))
    return any(token.term == term for clause in plain for token in clause)


def _affirms(statement: Statement, term: str) -> bool:
    """Whether a term occurs outside every negation."""
    return any(not token.negated for token in statement if token.term == term)
