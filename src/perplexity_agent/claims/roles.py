"""Notices when a claim has a sentence's words but exchanges who did what to whom."""

from collections.abc import Iterator
from itertools import combinations, islice

from perplexity_agent.claims import lexicon
from perplexity_agent.claims.statement import Statement, Token
from perplexity_agent.core.text.words import word_set

_FORMS_OF_BE = word_set("is are was were been being")
_BETWEEN_EQUALS = word_set(", or with nor as")
_MOST_NAMES, _FARTHEST_SWAP = 12, 7

Swap = tuple[Token, str, str]
_Joints = tuple[frozenset[str], frozenset[str]]


def swapped_roles(claim: Statement, sentence: Statement) -> list[Swap]:
    """At most one swap: the claim's token that it turns on, and the two words that changed places."""
    finders = (compared, _around_a_verb, _names, _transposed)
    return list(islice((swap for finder in finders for swap in finder(claim, sentence)), 1))


def is_converse(claim: Statement, at: int, sentence: Statement, opposite: Token) -> bool:
    """Whether the claim's verb is the converse of the sentence's, with that one's object as subject."""
    if not {claim[at].term, opposite.term} <= lexicon.CONVERSE:
        return False
    to = sentence.index(opposite)
    subject = {token.term for token in claim[:at] if not token.figure}
    left, right = ({token.term for token in side} for side in (sentence[:to], sentence[to + 1 :]))
    same_voice = bool(claim[at].joint & _FORMS_OF_BE) == bool(opposite.joint & _FORMS_OF_BE)
    return same_voice and bool(subject & right) and not subject & left


def compared(claim: Statement, sentence: Statement) -> list[Swap]:
    """Finds "B is cheaper than A" where the sentence has "A is cheaper than B"."""
    (my_left, my_right), (their_left, their_right) = _sides(claim), _sides(sentence)
    first = [token for term, token in my_left.items() if term in their_right.keys() - their_left.keys()]
    second = [token for term, token in my_right.items() if term in their_left.keys() - their_right.keys()]
    return [(second[0], first[0].text, second[0].text)] if first and second else []


def _sides(statement: Statement) -> tuple[dict[str, Token], dict[str, Token]]:
    """The terms before "than", and those after it in its clause."""
    at = next((at for at, token in enumerate(statement) if "than" in token.link and not token.figure), 0)
    after = (token for token in statement[at:] if token.clause == statement[at].clause)
    return {token.term: token for token in statement[:at]}, {token.term: token for token in after}


def _around_a_verb(claim: Statement, sentence: Statement) -> Iterator[Swap]:
    """Finds "B bought A", and "A was bought by B", where the sentence has "A bought B"."""
    theirs, terms = _only_once(sentence), [token.term for token in sentence]
    order = [at for term, at in _only_once(claim).items() if term in terms and not claim[at].light]
    for before, at, after in zip(order, order[1:], order[2:], strict=False):
        first, verb, second = claim[before], claim[at], claim[after]
        if verb.capital or verb.term in lexicon.SYMMETRIC or first.figure or verb.figure or second.figure:
            continue
        to = theirs.get(verb.term)
        if to is None or first.clause != second.clause or to + 1 == len(sentence):
            continue
        left, right = terms[:to], terms[to + 1 :]
        joints = (verb.joint, claim[at + 1].joint), (sentence[to].joint, sentence[to + 1].joint)
        if first.term in left and second.term in right:
            swapped = _voices_differ(*joints)
        else:
            exchanged = first.term in right and second.term in left
            swapped = exchanged and joints[0] == joints[1] and not joints[0][1] & _BETWEEN_EQUALS
        if swapped:
            yield verb, first.text, second.text


def _names(claim: Statement, sentence: Statement) -> Iterator[Swap]:
    """Finds two names in the reverse order, where the same words lead up to whichever comes second."""
    theirs = _only_once(sentence)
    positions = [(at, theirs[term]) for term, at in _only_once(claim).items() if term in theirs]
    starts = [(at, to) for at, to in positions if _starts_name(claim, at) and _starts_name(sentence, to)]
    for (first, later), (second, earlier) in combinations(starts[:_MOST_NAMES], 2):
        if earlier > later or claim[second].joint != sentence[later].joint:
            continue
        joint, lead, their_lead = claim[second].joint, claim[second - 1], sentence[later - 1]
        if joint & (_BETWEEN_EQUALS | _FORMS_OF_BE) or lead.term in lexicon.SYMMETRIC:
            continue
        from_one_to_other = joint == {"to"} and lead.capital and their_lead.capital
        if from_one_to_other or (lead.term == their_lead.term and not lead.capital):
            yield claim[second], claim[first].text, claim[second].text


def _transposed(claim: Statement, sentence: Statement) -> Iterator[Swap]:
    """Finds two words that have changed places, with the very same words between them."""
    mine, theirs = _only_once(claim), _only_once(sentence)
    for term, at in mine.items():
        stop = theirs.get(term, 0)
        for to in range(max(stop - _FARTHEST_SWAP, 0), stop - 1):
            end = at + stop - to
            if mine.get(sentence[to].term) != end or claim[at].figure or claim[end].figure:
                continue
            between, their_between = claim[at + 1 : end], sentence[to + 1 : stop]
            joints = [token.joint for token in claim[at + 1 : end + 1]]
            if (
                [token.term for token in between] == [token.term for token in their_between]
                and joints == [token.joint for token in sentence[to + 1 : stop + 1]]
                and not any(joint & (_BETWEEN_EQUALS | _FORMS_OF_BE) for joint in joints)
                and not any(token.term in lexicon.SYMMETRIC for token in between)
            ):
                yield claim[end], claim[at].text, claim[end].text


def _starts_name(statement: Statement, at: int) -> bool:
    token = statement[at]
    return token.capital and bool(not at or token.link or not statement[at - 1].capital)


def _only_once(statement: Statement) -> dict[str, int]:
    terms = [token.term for token in statement]
    last = {term: at for at, term in enumerate(terms)}
    repeated = {term for at, term in enumerate(terms) if last[term] != at}
    return {term: at for term, at in last.items() if term not in repeated} if repeated else last


def _voices_differ(one: _Joints, other: _Joints) -> bool:
    return any(
        passive[0] & _FORMS_OF_BE and passive[1] == {"by"} and not any(active)
        for passive, active in ((one, other), (other, one))
    )
