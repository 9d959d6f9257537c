"""The ways in which figures are written, as one regular expression."""

import re
from collections.abc import Iterable
from functools import cache

from perplexity_agent.claims import units
from perplexity_agent.claims.figures import Figure

# URLs and citation markers, whose digits are no figures.
NOT_PROSE = r"https?://[!-~¡-ӿ]++|\[(?:\^|web:)?\d{1,3}(?:[,–-][ ]?\d{1,3}){0,9}\]"
_CODES = ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "RMB", "INR")
# Han numerals are parts of many words too, so they count only before a word that things are counted in.
_HAN_NUMERALS = "二两三四五六七八九十"
_HAN_NUMBER = (
    "(?<![〇零一二三四五六七八九十百千万第之])(?:[二三四五六七八九]?十[一二三四五六七八九]?|[二两三四五六七八九])"
    "(?=[家个個人名次倍种種件社台艘座条位天]|年[^级])"
)


def _any_of(names: Iterable[str]) -> str:
    return "|".join(
        re.escape(name).replace(r"\ ", "[ -]") for name in sorted(names, key=lambda name: (-len(name), name))
    )


def cue_of(figure: Figure) -> re.Pattern[str]:
    """What a passage that states a figure must have, number words apart. It spares reading the rest."""
    if figure.kind == "year" and figure.step == 1:
        return re.compile(f"{figure.value % 100:02.0f}")
    if figure.kind == "date":
        return _date_cue(figure.value, figure.day if figure.ambiguous else None)
    return re.compile(f"[0-9０-９{_HAN_NUMERALS}]")


@cache
def _date_cue(*months: float | None) -> re.Pattern[str]:
    names = {name[:3] for name, month in units.MONTHS.items() if month in months}
    spellings = [case(name) for name in names for case in (str.title, str.upper)]
    return re.compile("|".join([*spellings, "月", *(rf"{mark}\d\d?[-/.]\d" for mark in ("-", "/", r"\."))]))


@cache
def figure_pattern() -> re.Pattern[str]:
    """Compiled on first use, to keep it off the start-up path."""
    month = _any_of(form for name in units.MONTHS for form in (name.title(), name.upper()))
    day, nth = r"(?:3[01]|[12]\d|0?[1-9])", "(?:st|nd|rd|th)?"
    word, scale = _any_of(units.NUMBER_WORDS), _any_of(units.SCALES)
    tens = _any_of(name for name in units.NUMBER_WORDS if name.endswith("ty"))
    # Trying every alternative at every word is slow, so a word's first letters must look promising.
    phrases = [*units.NUMBER_WORDS, *units.FRACTIONS, *units.MONTHS, *_CODES, "http", "covid"]
    phrases += [f"a {scale}" for scale in (*units.SCALES, "decade") if scale.isascii()]
    opening = _any_of({case(phrase[:3]) for phrase in phrases for case in (str, str.capitalize, str.upper)})
    stop, half = r"(?![A-Za-z])", r"[aApP]\.?[mM]\b"
    return re.compile(
        rf"""(?<![A-Za-z\d])(?=[\d$€£¥₹.\[{_HAN_NUMERALS}]|[A-Za-z]{{1,4}}+[\d$]|{opening})(?:
          (?P<skipped>{NOT_PROSE}|(?i:covid)-19|(?!Q[1-4]\b|v\d++\.\d)[A-Za-z]{{1,4}}\d[\d.]*+)
        | (?P<hour>2[0-3]|[01]?\d)(?=:[0-5]\d(?![:\d])|(?:\.[0-5]\d)?[ ]?{half})
            (?:[:.](?P<minute>\d\d))?(?:[ ]?(?={half})(?P<half>.)\.?[mM])?
        | (?P<iso>\d{{4}}[-/](?:1[0-2]|0[1-9])[-/]{day})(?!\d)(?:T[\d:.+Z-]*+)?
        | (?P<numeric>{day}[/.]{day}[/.]\d{{4}})(?!\d)
        | (?:(?P<cjk_year>\d{{4}})年)?(?P<cjk_month>1[0-2]|0?[1-9])月(?:(?P<cjk_day>{day})[日号])?
        | (?:(?P<day_before>{day})(?:\.|{nth}(?:[ ]of)?)[ ])?(?P<month>{month}){stop}
            (?:\.?[ ](?P<day_after>{day}){nth}(?!\w|[.,]\d))?(?:[.,]?[ ](?P<year>[12]\d{{3}})(?!\w))?
        | (?:(?P<currency>[$€£¥₹]|{"|".join(_CODES)}|Q(?=[1-4]\b))[ ]?|v(?=\d)
            |(?:US|A|C)(?=\$)(?P<dollar>\$))?
          (?: (?P<digits>\d{{1,3}}(?:[\u00a0\u202f\u2009]\d{{3}}){{1,5}}(?!\d)
                |\d{{1,18}}+(?:[.,]\d{{1,18}}+){{0,6}}+|(?<![.\w)\]])\.\d{{1,9}}+)
                (?:(?P<letter>[kKmMbBT])(?![A-Za-z/²2])|(?P<suffix>st|nd|rd|th|'?s){stop})?
            | (?P<han>{_HAN_NUMBER})
            | (?i:(?P<fraction>{_any_of(units.FRACTIONS)}){stop}(?![ -](?:an?[ ])?(?:{scale}))
                  (?:(?<!third|fifth|tenth)|(?![ ](?!(?:of|in|to|and|were|are|have|had|more|less)\b)))
                |(?P<words>(?:{word})[ ]hundred[ ](?:and[ ])?(?:(?:{tens})[ -])?(?:{word})
                  |(?:(?:{tens})[ -])?(?:{word})|(?:half[ ])?a(?=[ ](?:{scale}|decade){stop})){stop}))
          (?i:(?P<scales>(?:[\s-]?(?:{scale}){stop}){{0,2}})
            (?:\+?[\s-]?(?P<unit>{_any_of(units.UNITS)})s?{stop})?)
        )""",
        re.VERBOSE,
    )
