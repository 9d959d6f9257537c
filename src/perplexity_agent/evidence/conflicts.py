"""Finds where a sentence that resembles a claim says something else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from perplexity_agent.evidence import lexicon
from perplexity_agent.evidence.overlap import Overlap, Place
from perplexity_agent.evidence.page import HEADER
from perplexity_agent.evidence.statement import Statement, Token, clauses
from perplexity_agent.evidence.variants import are_akin
from perplexity_agent.text.words import word_set

# The share of a claim's other terms that a sentence must hold to be on the same matter, and to refute it.
_RELATED, _CLOSE = 0.5, 0.75
_NEARLY_BEST = 0.85
_SENTENCES_TRIED = 4
_SHORTEST_CLAUSE = 3
_NEGATION_REACH = 2
_IGNORED_LINKS = word_set("a an the has have had will also its their")
_FORMS_OF_BE = word_set("is are was were been being")


@dataclass(frozen=True)
class Conflict:
    """A `firm` conflict refutes the claim; any other only casts doubt on it."""

    reason: str
    firm: bool
    token: Token


def find_conflicts(overlap: Overlap) -> list[Conflict]:
    """The conflicts of the whole claim, and of each long clause, with the sentence that best matches it."""
    parts = [
        clause for clause in clauses(overlap.claim) if _SHORTEST_CLAUSE <= len(clause) < len(overlap.claim)
    ]
    found: dict[Token, Conflict] = {}
    for part in (overlap.claim, *parts):
        for conflict in _with_best_sentence(overlap, part):
            found.setdefault(conflict.token, conflict)
    return list(found.values())


def _with_best_sentence(overlap: Overlap, part: Statement) -> list[Conflict]:
    """Nothing if any of the sentences that match about equally well agrees."""
    ranking = overlap.ranked({token.term for token in part})[:_SENTENCES_TRIED]
    results = [
        list(_with_sentence(overlap, part, place))
        for score, place in ranking
        if score >= ranking[0][0] * _NEARLY_BEST
    ]
    return results[0] if results and all(results) else []


def _with_sentence(overlap: Overlap, part: Statement, place: Place) -> Iterator[Conflict]:
    held = overlap.held[place]
    if overlap.share(held, part) < _RELATED / 2:
        return
    header = Place(place.source, HEADER)
    pair = _Pair(overlap.claim, overlap.statement(place), held)
    for token, reason, sure in pair.differences():
        if token not in part or (token.figure and token.term in overlap.terms_at([header])):
            continue
        others = [other for other in part if other.term != token.term and not (token.figure and other.figure)]
        closeness = overlap.share(held, others)
        if closeness >= _RELATED:
            yield Conflict(reason, sure and closeness >= _CLOSE, token)


class _Pair:
    """A claim beside one sentence of a source."""

    def __init__(self, claim: Statement, sentence: Statement, held: set[str]) -> None:
        self._held = held
        self._claim = claim
        self._sentence = sentence
        self._shared = {token.term for token in claim} & {token.term for token in sentence}

    def differences(self) -> Iterator[tuple[Token, str, bool]]:
        """Each token of the claim that the sentence disagrees on, why, and whether that is beyond doubt."""
        reversed_ = False
        for at, token in enumerate(self._claim):
            if token.figure:
                rival, sure = self._rival(at, _figures_differ), True
            elif rival := self._rival(at, _opposed):
                reversed_ = sure = True
                if rival.negated != token.negated:
                    continue
            elif rival := self._other_name(at):
                sure = token.name or rival.name
            if rival:
                yield token, f"the source says {_shown(rival)}, the claim {_shown(token)}", sure
        if not reversed_:
            yield from self._negation()
        yield from self._swapped_roles()

    def _rival(self, at: int, differ: Callable[[Token, Token], bool]) -> Token | None:
        """The word or figure that the sentence has where the claim has another."""
        token = self._claim[at]
        own = [self._fit(at, to) for to, other in enumerate(self._sentence) if token.stated_by(other)]
        candidates = []
        for to, other in enumerate(self._sentence):
            if not differ(token, other):
                continue
            company, place = self._fit(at, to)
            if own:
                # The sentence has both, so the rival must fit better in every way than the claim's own word.
                fits = all(c <= company and len(c) + p < len(company) + place for c, p in own) and place > 0
            else:
                in_claim = any(mine.stated_by(other) for mine in self._claim)
                fits = not in_claim and bool(company or place or token.figure)
            if fits:
                candidates.append((len(company) + place, -to))
        return self._sentence[-max(candidates)[1]] if candidates else None

    def _other_name(self, at: int) -> Token | None:
        """The name that the sentence has between the same shared words as the claim has one that it lacks."""
        token = self._claim[at]
        if not token.capital or token.light or token.term in self._held:
            return None
        before, after = self._anchors(self._claim, at)
        for to, other in enumerate(self._sentence):
            if not other.capital or other.light or other.term in self._shared or are_akin(token, other.term):
                continue
            left, right = self._anchors(self._sentence, to)
            same_link = set(token.link) - _IGNORED_LINKS == set(other.link) - _IGNORED_LINKS
            beside = any(
                _term(self._sentence, to + side) == term != "" for side, term in ((-1, before), (1, after))
            )
            if beside and before in (left, "") and after in (right, "") and (same_link or not at):
                return other
        return None

    def _anchors(self, statement: Statement, at: int) -> tuple[str, str]:
        """The nearest shared term on each side of a token."""
        left = (token.term for token in reversed(statement[:at]) if token.term in self._shared)
        right = (token.term for token in statement[at + 1 :] if token.term in self._shared)
        return next(left, ""), next(right, "")

    def _fit(self, at: int, to: int) -> tuple[set[str], int]:
        """The terms that two tokens' clauses share, and how many of their neighbours are the same."""
        mine, theirs = self._claim[at], self._sentence[to]
        company = _clause_terms(self._claim, mine) & _clause_terms(self._sentence, theirs)
        place = sum(
            _term(self._claim, at + side) == _term(self._sentence, to + side) != "" for side in (-1, 1)
        )
        if mine.figure:
            place += bool(mine.link) and mine.link[-1:] == theirs.link[-1:]
        return company - {mine.term, theirs.term}, place

    def _negation(self) -> Iterator[tuple[Token, str, bool]]:
        mine, theirs = self._negated_heads(self._claim), self._negated_heads(self._sentence)
        only_mine = [head for head in mine if _affirms(self._sentence, head.term)]
        only_theirs = [head for head in theirs if _affirms(self._claim, head.term)]
        if only_mine and len(only_theirs) == len(theirs):
            yield only_mine[0], f'the claim negates "{only_mine[0].text}", the source does not', True
        elif only_theirs and len(only_mine) == len(mine):
            token = next(token for token in self._claim if token.term == only_theirs[0].term)
            yield token, f'the source negates "{only_theirs[0].text}", the claim does not', True

    def _negated_heads(self, statement: Statement) -> list[Token]:
        """The first shared word after each negation."""
        heads = []
        for clause in clauses(statement):
            reach = [token for token in clause if token.negated][:_NEGATION_REACH]
            heads += [token for token in reach if token.term in self._shared][:1]
        return heads

    def _swapped_roles(self) -> Iterator[tuple[Token, str, bool]]:
        mine, theirs = _only_once(self._claim), _only_once(self._sentence)
        order = [term for term, at in mine.items() if term in theirs and not self._claim[at].light]
        for before, verb, after in zip(order, order[1:], order[2:], strict=False):
            first, token, second = (self._claim[mine[term]] for term in (before, verb, after))
            if token.capital or verb in lexicon.SYMMETRIC or first.figure or token.figure or second.figure:
                continue
            if first.clause != second.clause or theirs[verb] + 1 == len(self._sentence):
                continue
            links = _links(self._claim, mine[verb]), _links(self._sentence, theirs[verb])
            if theirs[after] < theirs[verb] < theirs[before]:
                swapped = links[0] == links[1] and "with" not in links[0][1]
            else:
                swapped = theirs[before] < theirs[verb] < theirs[after] and _voices_differ(*links)
            if swapped:
                yield token, f'the source has "{first.text}" and "{second.text}" the other way round', True


_Links = tuple[set[str], set[str]]


def _figures_differ(mine: Token, theirs: Token) -> bool:
    return bool(mine.figure and theirs.figure and mine.figure.rivals(theirs.figure))


def _opposed(mine: Token, theirs: Token) -> bool:
    return lexicon.are_opposite(mine.term, theirs.term)


def _shown(token: Token) -> str:
    return token.text if token.figure else f'"{token.text}"'


def _term(statement: Statement, at: int) -> str:
    return statement[at].term if 0 <= at < len(statement) else ""


def _clause_terms(statement: Statement, token: Token) -> set[str]:
    return {other.term for other in statement if other.clause == token.clause}


def _affirms(statement: Statement, term: str) -> bool:
    return not any(token.negated for token in statement if token.term == term)


def _only_once(statement: Statement) -> dict[str, int]:
    terms = [token.term for token in statement]
    return {term: at for at, term in enumerate(terms) if terms.count(term) == 1}


def _links(statement: Statement, at: int) -> _Links:
    """The small words on either side of a token."""
    return set(statement[at].link) - _IGNORED_LINKS, set(statement[at + 1].link) - _IGNORED_LINKS


def _voices_differ(one: _Links, other: _Links) -> bool:
    """Whether one is "was bought by" and the other a plain "bought"."""
    return any(
        passive[0] & _FORMS_OF_BE and passive[1] == {"by"} and not any(active)
        for passive, active in ((one, other), (other, one))
    )
