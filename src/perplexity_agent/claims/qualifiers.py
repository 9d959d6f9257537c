"""Compares what a claim and a sentence put around the same word or figure: "all" or "few", "to" or "by"."""

from collections.abc import Iterator
from typing import NamedTuple

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.statement import Difference, Statement, Token
from perplexity_agent.core.text.words import word_set

_NONE, _FEW, _SOME, _MANY, _MOST, _ALL = range(6)
_QUANTITIES = {
    **dict.fromkeys(("no", "none"), _NONE),
    **dict.fromkeys(("few", "not many"), _FEW),
    **dict.fromkeys(("some", "several", "certain", "a few", "not all", "not every"), _SOME),
    "many": _MANY,
    "most": _MOST,
    **dict.fromkeys(("all", "every"), _ALL),
}
_OF_A_CHANGE = word_set("by from to")
_MODALS = word_set("can may must")
_RANKS = word_set("among fifth fourth one second third")
_DOWNWARD = frozenset(lexicon.concepts("fall loss deficit negative below less contract"))

Objection = tuple[str, bool]
"""A reason, and whether it is beyond doubt."""


class _Use(NamedTuple):
    """A token where it stands."""

    statement: Statement
    at: int

    @property
    def token(self) -> Token:
        return self.statement[self.at]

    @property
    def lead(self) -> list[str]:
        """The words that lead up to the token, back to the content word before it, less "of" and "the"."""
        previous = self.statement[max(self.at - 1, 0) : self.at]
        words = [
            *(word for token in previous for word in (*token.link, token.text.lower())),
            *self.token.link,
        ]
        return [word for word in words if word not in ("of", "the")]

    @property
    def quantifier(self) -> str | None:
        if _QUANTITIES.keys().isdisjoint((*self.token.link, self.statement[self.at - 1].text.lower())):
            return None
        lead = self.lead
        return next(
            (words for words in (" ".join(lead[-2:]), "".join(lead[-1:])) if words in _QUANTITIES), None
        )

    @property
    def counted(self) -> Token | None:
        following = self.statement[self.at + 1 : self.at + 2]
        return next((token for token in following if not (token.link or token.figure)), None)

    @property
    def downward(self) -> bool:
        return any(token.term in _DOWNWARD for token in self.statement)


def qualified_otherwise(claim: Statement, sentence: Statement) -> Iterator[Difference]:
    """Each token of the claim that the sentence has, but only ever in another sense, with the objection."""
    uses: dict[str, list[int]] = {}
    for to, other in enumerate(sentence):
        uses.setdefault("" if other.figure else other.term, []).append(to)
    for at, token in enumerate(claim):
        if same := uses.get("" if token.figure else token.term):
            compare = _of_figures if token.figure else _of_words
            stating = [to for to in same if token.stated_by(sentence[to])]
            exact = [to for to in stating if sentence[to].term == token.term]
            objections = [compare(_Use(claim, at), _Use(sentence, to)) for to in exact or stating]
            if objections and all(objections) and objections[0]:
                yield Difference(token, *objections[0])


def _of_words(mine: _Use, theirs: _Use) -> Objection | None:
    word = mine.token.text
    if (my_words := mine.quantifier) and (their_words := theirs.quantifier):
        claimed, stated = _QUANTITIES[my_words], _QUANTITIES[their_words]
        opposed = min(claimed, stated) == _FEW and max(claimed, stated) >= _MANY
        if opposed or claimed > max(stated, _SOME) or claimed < min(stated, _SOME):
            return _says(f'"{their_words}"', f'"{my_words}"'), opposed
    if word.lower() in lexicon.ABSOLUTES and word.endswith("st"):
        ranks = _RANKS.intersection(theirs.lead[-1:])
        if ranks and _RANKS.isdisjoint(mine.lead) and not mine.statement[mine.at - 1].figure:
            return f'the source qualifies "{word}" with "{min(ranks)}"', False
    modals = [_MODALS.intersection(use.token.link) for use in (theirs, mine)]
    if all(modals) and ("must" in modals[0]) != ("must" in modals[1]):
        return _says(*(f'"{min(words)}"' for words in modals)), False
    if "will" in theirs.token.link and word.endswith("ed") and not {"will", "be"} & {*mine.token.link}:
        return 'the source only says "will"', False
    return None


def _of_figures(mine: _Use, theirs: _Use) -> Objection | None:
    one, other = mine.token, theirs.token
    if not (one.figure and other.figure):
        return None
    if one.figure.kind != "amount":
        added = lexicon.DIRECTIONS.intersection(mine.lead[-1:]) - {token.term for token in theirs.statement}
        return (f'the source does not say "{min(added)}" {one.text}', False) if added else None
    if one.figure.minus != other.figure.minus and not (theirs if one.figure.minus else mine).downward:
        return _says(other.text, one.text), True
    if len({text.partition("$")[0] for text in (one.text, other.text) if text.find("$") > 0}) > 1:
        return _says(other.text, one.text), True
    prepositions = _OF_A_CHANGE.intersection(other.link[-1:]), _OF_A_CHANGE.intersection(one.link[-1:])
    if all(prepositions) and prepositions[0] != prepositions[1]:
        return _says(f"{other.link[-1]} {other.text}", f"{one.link[-1]} {one.text}"), False
    if (counted := mine.counted) and theirs.counted and counted.term != theirs.counted.term:
        for at, token in enumerate(theirs.statement):
            its = _Use(theirs.statement, at).counted
            if token.figure and its and its.term == counted.term and one.figure.rivals(token.figure):
                return _says(f"{token.text} {its.text}", one.text), False
    return None


def _says(theirs: str, mine: str) -> str:
    return f"the source says {theirs}, the claim {mine}"
