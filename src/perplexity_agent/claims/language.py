"""Tells languages apart, well enough to know when comparing words would be pointless."""

import re
import unicodedata
from collections import Counter
from itertools import filterfalse

from perplexity_agent.core.text.words import word_set

_SAMPLE_CHARS = 1500
_WORD = re.compile(r"[^\W\d_]+")
# English is first, so it wins a tie. A name such as "Los Angeles" does not count, being capitalised.
_COMMON_WORDS = {
    "en": "the of and to in is was that for with by are from has have it as on at a an its were be",
    "de": "der die das und ist von mit den im ein eine nicht für auf dem wurde sind zu hat um des in an am",
    "fr": "le la les des et est une du dans pour que sur au de en un été sont par à a l d",
    "es": "el la los las y es una del que por con para se de en un fue al su más a",
    "pt": "o os as e é uma do da dos que por com para em no na de um foi não a",
    "it": "il la le gli e è una di del della che per con un nel sono ha non in a",
    "nl": "de het een en van is dat op voor met zijn niet werd in heeft",
    "sv": "och att är det som en ett på för med av har till i og er af til",
    "pl": "w i z na się jest nie że do od przez oraz roku",
    "tr": "ve bir bu için ile olarak da de en olan yılında",
    "fi": "ja on oli ei että se ovat myös vuonna joka",
    "cs": "a je se v na že byl byla roce jsou",
    "ro": "și în este de la cu pe care fost din",
    "hu": "a az és hogy egy nem volt",
    "vi": "và của là có trong được các năm",
    "id": "dan yang di dari untuk dengan ini adalah pada tahun",
}
_MARKERS = {language: word_set(words) for language, words in _COMMON_WORDS.items()}


def language_of(text: str) -> str:
    """A language code, or the name of a script other than Latin; "" if the text gives no sign."""
    middle = max(len(text) - _SAMPLE_CHARS, 0) // 2
    sample = text[middle : middle + _SAMPLE_CHARS]
    words = _WORD.findall(sample)
    if not sample.isascii() and (script := _other_script(words)):
        return script
    counts = Counter([words[0].lower(), *words[1:]] if words else [])
    seen = frozenset(counts)
    votes = {language: sum(map(counts.__getitem__, markers & seen)) for language, markers in _MARKERS.items()}
    best = max(votes, key=votes.__getitem__)
    if votes[best]:
        return best
    return "other" if any(word.islower() and not word.isascii() for word in words) else ""


def differ(one: str, other: str) -> bool:
    """Whether two results of `language_of` are different languages. No sign counts as English."""
    return (one or "en") != (other or "en")


def uses_decimal_comma(language: str) -> bool:
    return language == "CYRILLIC" or (language != "en" and language in _MARKERS)


def _other_script(words: list[str]) -> str:
    letters = "".join(words)
    scripts: Counter[str] = Counter()
    for letter, count in Counter("".join(filterfalse(str.isascii, words))).items():
        if letter > "\u036f":
            scripts[unicodedata.name(letter, "").partition(" ")[0]] += count
    del scripts["LATIN"]
    if scripts.total() * 5 <= len(letters):
        return ""
    return "ja" if scripts["HIRAGANA"] or scripts["KATAKANA"] else scripts.most_common(1)[0][0]
