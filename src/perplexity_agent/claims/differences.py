"""Compares a claim with one sentence: figures, opposites, names, negation, certainty and roles."""

from collections.abc import Callable, Iterator, Set
from difflib import SequenceMatcher
from itertools import product

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.figures import CASUAL
from perplexity_agent.claims.negation import negated, negations
from perplexity_agent.claims.qualifiers import qualified_otherwise
from perplexity_agent.claims.roles import compared, is_converse, swapped_roles
from perplexity_agent.claims.statement import Difference, Statement, Token, clauses
from perplexity_agent.claims.variants import are_akin
from perplexity_agent.core.text.words import is_unspaced

_NEAR_COPY = 0.65
_LONGEST_EDIT = 4


def differences(claim: Statement, sentence: Statement, held: Set[str]) -> Iterator[Difference]:
    """`held` are the claim's terms that the sentence has, in whatever spelling."""
    pair = _Pair(claim, sentence, held)
    # "B is more than A" for "A is less than B", and "B lost to A" for "A beat B"
    if pair.has_opposite and (compared(claim, sentence) or pair.is_converse):
        yield from (difference for difference in pair.replacements() if difference.token.vital)
        return
    yield from pair.replacements()
    if not pair.has_opposite:  # "not safe" for "dangerous"
        yield from negations(claim, sentence, pair.shared)
    yield from pair.edits()
    yield from pair.hedges()
    yield from qualified_otherwise(claim, sentence)
    for token, first, second in swapped_roles(claim, sentence):
        yield Difference(token, f'the source has "{first}" and "{second}" the other way round', True)


class _Pair:
    def __init__(self, claim: Statement, sentence: Statement, held: Set[str]) -> None:
        self._claim = claim
        self._sentence = sentence
        self._held = held
        theirs = {token.term for token in sentence}
        self.shared = {token.term for token in claim} & theirs
        self._other_names = [
            (to, t) for to, t in enumerate(sentence) if t.capital and not (t.term in self.shared or t.light)
        ]
        opposed = {term for token in sentence for term in token.opposites}
        self._opposites = {
            at: self._rival(at, _opposed)
            for at, token in enumerate(claim)
            if token.term in opposed or token.opposites & theirs
        }
        self.has_opposite = any(self._opposites.values())
        self.is_converse = any(
            rival and is_converse(claim, at, sentence, rival) for at, rival in self._opposites.items()
        )

    def replacements(self) -> Iterator[Difference]:
        for at, token in enumerate(self._claim):
            if token.figure:
                if rival := self._rival(at, _figures_differ):
                    yield _replaced(token, rival, sure=True)
            elif rival := self._opposites.get(at):
                if rival.negated == token.negated:
                    yield _replaced(token, rival, sure=not _is_said_of_some(self._sentence, token.term))
            elif token.capital and not token.light and token.term not in self._held:
                if rival := self._name_in_place(at):
                    yield _replaced(token, rival, sure=token.name or rival.name)
                elif not at and (rival := self._name_elsewhere(token)):
                    yield _replaced(token, rival, sure=False)

    def edits(self) -> Iterator[Difference]:
        """Where a claim is nearly a copy, lining the two up shows changes that repeated words would hide."""
        my_terms, their_terms = ([token.term for token in side] for side in (self._claim, self._sentence))
        if sum(term in self.shared for term in my_terms) < _NEAR_COPY * len(self._claim):
            return
        steps = SequenceMatcher(None, my_terms, their_terms, autojunk=False).get_opcodes()
        copied = sum(end - at for step, at, end, _, _ in steps if step == "equal")
        if copied < _NEAR_COPY * len(self._claim):
            return
        negators = [sum(token.opens_negation for token in side) for side in (self._claim, self._sentence)]
        for step, at, end, to, stop in steps:
            if step == "equal" and negators[0] != negators[1]:
                for mine, theirs in zip(self._claim[at:end], self._sentence[to:stop], strict=True):
                    if mine.negated != theirs.negated and (mine.opens_negation or theirs.opens_negation):
                        yield negated(mine, by_source=theirs.negated)
            elif step == "replace" and stop - to <= _LONGEST_EDIT:
                pairs = list(product(self._claim[at:end], self._sentence[to:stop]))
                in_place = self._claim[at].joint == self._sentence[to].joint
                clashes = [pair for pair in pairs if in_place and self._clash(*pair)]
                one_for_one = (
                    in_place and len(pairs) == 1 and _joint(self._claim, end) == _joint(self._sentence, stop)
                )
                if one_for_one or copied >= _NEAR_COPY * len(self._sentence):
                    clashes += [pair for pair in pairs if self._is_other_word(*pair)]
                if clashes:
                    yield _replaced(*clashes[0], sure=False)

    def _is_other_word(self, mine: Token, theirs: Token) -> bool:
        """It may be a synonym or a changed fact, and only a reader could tell which."""
        if mine.term in self._held or theirs.term in self.shared or mine.figure or theirs.figure:
            return False
        if is_unspaced(mine.text) and any(mine.text[0] in token.text for token in self._sentence):
            return False  # a pair of characters that only straddles two words
        return not (mine.light or theirs.light) or {mine.term, theirs.term} <= lexicon.PERIODS

    def _clash(self, mine: Token, theirs: Token) -> bool:
        other_name = mine.name and theirs.name and mine.term not in self._held
        other_count = mine.text.lower() in CASUAL and theirs.figure is not None
        return other_name or other_count or _figures_differ(mine, theirs) or _opposed(mine, theirs)

    def hedges(self) -> Iterator[Difference]:
        """Where the sentence only says "may" or "plans to" of something that the claim says is so."""
        if any(_small_words(token) & (lexicon.TENTATIVE | {"can", "will", "would"}) for token in self._claim):
            return
        for at, token in enumerate(self._sentence):
            words = {*token.link, self._sentence[at - 1].text if at else ""} & lexicon.TENTATIVE
            if words and token.term in self.shared and token.term != self._claim[-1].term:
                yield Difference(self._own(token), f'the source only says "{min(words)}"', False)

    def _own(self, theirs: Token) -> Token:
        return next(token for token in self._claim if token.term == theirs.term)

    def _rival(self, at: int, differ: Callable[[Token, Token], bool]) -> Token | None:
        """The word or figure that the sentence has where the claim has another."""
        token = self._claim[at]
        rivals = [to for to, other in enumerate(self._sentence) if differ(token, other)]
        if not rivals:
            return None
        own = [self._fit(at, to) for to, other in enumerate(self._sentence) if token.stated_by(other)]
        candidates = []
        for to in rivals:
            company, place = self._fit(at, to)
            if own:
                # The sentence has both, so the rival must fit better in every way than the claim's own word.
                fits = place > 0 and all(c <= company and len(c) + p < len(company) + place for c, p in own)
            else:
                in_claim = any(mine.stated_by(self._sentence[to]) for mine in self._claim)
                fits = not in_claim and bool(company or place or token.figure)
            if fits:
                candidates.append((len(company) + place, -to))
        return self._sentence[-max(candidates)[1]] if candidates else None

    def _fit(self, at: int, to: int) -> tuple[set[str], int]:
        """The words that two tokens' clauses share, and how many of their neighbours are the same."""
        mine, theirs = self._claim[at], self._sentence[to]
        company = _clause_terms(self._claim, mine) & _clause_terms(self._sentence, theirs)
        place = sum(
            _term(self._claim, at + side) == _term(self._sentence, to + side) != "" for side in (-1, 1)
        )
        if mine.figure:
            place += bool(mine.link) and mine.link[-1:] == theirs.link[-1:]
        return company - {mine.term, theirs.term}, place

    def _name_in_place(self, at: int) -> Token | None:
        """The name that the sentence has between the same shared words as the claim has its own."""
        token = self._claim[at]
        before, after = self._anchors(self._claim, at)
        for to, other in self._other_names:
            if _term(self._sentence, to - 1) == before != "" or _term(self._sentence, to + 1) == after != "":
                left, right = self._anchors(self._sentence, to)
                in_place = before in (left, "") and after in (right, "")
                if in_place and (token.joint == other.joint or not at) and not are_akin(token, other.term):
                    return other
        return None

    def _name_elsewhere(self, opener: Token) -> Token | None:
        """The agent of a passive sentence, where the claim opens with what may be another name."""
        if opener.inflected:
            return None
        return next(
            (t for t in self._sentence if t.name and t.term not in self.shared and "by" in t.link), None
        )

    def _anchors(self, statement: Statement, at: int) -> tuple[str, str]:
        """The nearest shared term on each side of a token."""
        left = (token.term for token in reversed(statement[:at]) if token.term in self.shared)
        right = (token.term for token in statement[at + 1 :] if token.term in self.shared)
        return next(left, ""), next(right, "")


def _replaced(mine: Token, theirs: Token, *, sure: bool) -> Difference:
    shown = [token.text if token.figure else f'"{token.text}"' for token in (theirs, mine)]
    if mine.figure and theirs.figure and mine.figure.hedge and theirs.figure.hedge:
        shown = [f"{figure.hedge} {figure.text}" for figure in (theirs.figure, mine.figure)]
    return Difference(mine, f"the source says {shown[0]}, the claim {shown[1]}", sure)


def _figures_differ(mine: Token, theirs: Token) -> bool:
    return bool(mine.figure and theirs.figure and mine.figure.rivals(theirs.figure))


def _opposed(mine: Token, theirs: Token) -> bool:
    return theirs.term in mine.opposites or mine.term in theirs.opposites


def _term(statement: Statement, at: int) -> str:
    return statement[at].term if 0 <= at < len(statement) else ""


def _joint(statement: Statement, at: int) -> frozenset[str]:
    return statement[at].joint if at < len(statement) else frozenset()


def _small_words(token: Token) -> set[str]:
    return {*token.link, token.text.lower()}


def _clause_terms(statement: Statement, token: Token) -> set[str]:
    """The terms around a token, apart from figures that could be mistaken for it."""
    kind = token.figure.kind if token.figure else None
    in_clause = (other for other in statement if other.clause == token.clause)
    return {other.term for other in in_clause if not (other.figure and other.figure.kind == kind)}


def _is_said_of_some(statement: Statement, term: str) -> bool:
    """Whether a term has a clause all but to itself, as in "but a few oppose it"."""
    own = (clause for clause in clauses(statement) if any(token.term == term for token in clause))
    return any(all(t.light or t.term in (term, "few") for t in clause) for clause in own)
