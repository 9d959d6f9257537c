"""Makes false claims out of supported ones, by rule. These rows are model-labelled."""

import random
import re
from collections.abc import Sequence

INVENTED = (
    "The company filed for bankruptcy and its founder was arrested.",
    "Regulators banned the product after several people died.",
    "The project was cancelled amid a corruption scandal.",
    "Critics accused the government of hiding the results.",
    "A fire destroyed the main building last winter.",
    "Most experts now consider the approach obsolete.",
)
_AUXILIARY = re.compile(
    r"\b(?:is|are|was|were|can|could|will|would|should|(?:has|have|had)(?= been| \w+ed\b))\b"
)
_PAST_TENSE = re.compile(r"(?<= )(?:[a-z]{3,}ed|won|made|took|became|began|wrote|led|held|sold|built)\b")
_NEGATION = re.compile(r" (?:not|never)\b")
_NUMBER = re.compile(r"(?<![\w.,-])\d+(?:,\d{3})*(?![\w-])")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*\b")
_OPENER = re.compile(r"[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*\b")
_MONTH = re.compile(r"(?:Jan|Febr)uary|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber")


def negated(claim: str, _source: str, chance: random.Random, _others: Sequence[str]) -> str | None:
    """Drops the claim's negation if it has one, and otherwise adds one to any of its verbs."""
    if _NEGATION.search(claim):
        return _NEGATION.sub("", claim, count=1)
    if verbs := list(_AUXILIARY.finditer(claim)):
        verb = chance.choice(verbs)
        return _replaced(claim, verb, f"{verb[0]} not")
    verb = _PAST_TENSE.search(claim)
    return _replaced(claim, verb, f"never {verb[0]}") if verb else None


def renumbered(claim: str, _source: str, chance: random.Random, _others: Sequence[str]) -> str | None:
    """Moves a year or a small number by up to five, and any other by a third. The source may have it too."""
    if not (numbers := list(_NUMBER.finditer(claim))):
        return None
    number = chance.choice(numbers)
    value = int(number[0].replace(",", ""))
    step = chance.randint(1, 5) if value <= 31 or 1500 < value < 2100 else value // 3
    changed = value - step if value > 20 else value + step
    return _replaced(claim, number, f"{changed:,}" if "," in number[0] else str(changed))


def renamed(claim: str, source: str, chance: random.Random, others: Sequence[str]) -> str | None:
    """Puts a name from another claim in the place of one of this claim's, its first word included."""
    strangers = [name[0] for other in chance.sample(others, min(len(others), 20)) for name in _names(other)]
    strangers = [name for name in strangers if name not in claim]
    names = _names(claim)
    if (opener := _OPENER.match(claim)) and opener[0] in (name[0] for name in _names(source)):
        names = [opener, *(name for name in names if name.start() > opener.end())]
    return _replaced(claim, chance.choice(names), chance.choice(strangers)) if names and strangers else None


def _names(claim: str) -> list[re.Match[str]]:
    return [name for name in _NAME.finditer(claim) if not _MONTH.search(name[0])]


def _replaced(claim: str, part: re.Match[str], words: str) -> str:
    return claim[: part.start()] + words + claim[part.end() :]


KINDS = (negated, renumbered, renamed)
