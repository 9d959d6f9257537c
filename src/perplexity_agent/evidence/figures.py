"""Reads the amounts, years and dates of a text, and decides whether one states another."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from perplexity_agent.evidence import units
from perplexity_agent.evidence.notation import figure_pattern
from perplexity_agent.evidence.units import Unit

Hedge = Literal["about", "over", "under"]
_HEDGES: dict[Hedge, tuple[str, ...]] = {
    "about": (
        "about ",
        "around ",
        "roughly ",
        "approximately ",
        "nearly ",
        "almost ",
        "some ",
        "~",
        "约",
        "約",
    ),
    "over": ("over ", "more than ", "at least ", "above ", "exceeds ", "exceeded ", "超过"),
    "under": ("under ", "less than ", "fewer than ", "below ", "up to "),
}
# How far the real value may be from a hedged one.
_ABOUT, _BEYOND = 0.1, 0.25
# These mostly count nothing ("no one", "at first", "the second half"), so a claim need not back them.
CASUAL = ("one", "first", "once", "second", "twice", "zero", "half")


@dataclass(frozen=True, slots=True)
class Figure:
    """`step` is the precision as written: 100 for "1.2k". A date has `value` as its month."""

    text: str
    start: int
    kind: Literal["amount", "year", "date"]
    value: float
    step: float = 1
    unit: Unit | None = None
    hedge: Hedge | None = None
    day: int | None = None
    year: int | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def casual(self) -> bool:
        return self.text.lower() in CASUAL

    @property
    def digits(self) -> str:
        """The significant digits, which "2.5 billion" and "2 500 millions" have in common."""
        return f"{self.value:f}".replace(".", "").strip("-0")

    def stated_by(self, other: "Figure") -> bool:
        """Whether a source that says `other` backs this figure, allowing for rounding and other units."""
        if "date" in (self.kind, other.kind):
            same_year = self.year == other.year or None in (self.year, other.year)
            same_month = self.kind == other.kind and self.value == other.value
            return same_month and same_year and self.day in (None, other.day)
        if {self.hedge, other.hedge} == {"over", "under"} and self.kind == "amount":
            return False
        if self.kind == "year":
            return self.value <= other.value < self.value + self.step
        if not (self.unit and other.unit):
            return self._rounds(other.value) if other.kind == "amount" else self.value == other.value
        mine, theirs = self.unit, other.unit
        if {mine.dimension, theirs.dimension} == {"pounds", "mass"}:
            mine, theirs = (
                unit if unit.dimension == "mass" else units.POUND_WEIGHT for unit in (mine, theirs)
            )
        return mine.dimension == theirs.dimension and self._rounds(other.value * theirs.factor / mine.factor)

    def rivals(self, other: "Figure") -> bool:
        """Whether `other` could stand in this figure's place, and would say something else."""
        if self.kind != other.kind or other.casual or self.stated_by(other):
            return False
        dimensions = {figure.unit and figure.unit.dimension for figure in (self, other)}
        return len(dimensions) == 1 or self.value == other.value

    def _rounds(self, actual: float) -> bool:
        value, error = self.value, abs(actual - self.value)
        if error < self.step / 2 or math.isclose(error, self.step / 2) or math.isclose(actual, value):
            return True
        if self.hedge == "over":
            return value < actual <= value * (1 + _BEYOND)
        if self.hedge == "under":
            return value * (1 - _BEYOND) <= actual < value
        # Trailing zeros may be rounding: "1,200" for 1,234 is, but a bare "80" for 77 is a different figure.
        digits = f"{value:.0f}"
        significant = len(digits.rstrip("0"))
        if error > 10 ** (len(digits) - significant) / 2 or value % 10:
            return False
        if self.hedge:
            return error <= value * _ABOUT
        return value >= 1000 and (significant > 1 or error <= value / 50)


def find_figures(text: str, *, decimal_comma: bool = False) -> list[Figure]:
    """The figures of a text, in order. With `decimal_comma`, "1.200" is 1200 and "1,200" is 1.2."""
    figures: list[Figure] = []
    for match in figure_pattern().finditer(text):
        if match["digits"] or match["words"] or match["fraction"]:
            figure = _amount(match, decimal_comma)
            if figures and _RANGE.fullmatch(text, figures[-1].end, figure.start):
                figures[-1], figure = _as_range(figures[-1], figure, match)
            figures.append(figure)
        elif not match["skipped"]:
            figures += _dates(match)
    return figures


_RANGE = re.compile(r" ?[-–—] ?| (?:to|and|or) ")
_NAME = re.compile(r"(?:[A-Z][A-Za-z]++|version)[ -]$")
_MINUS = re.compile(r"(?:(?<!\w)[-−]|minus )$")
_SEPARATORS = re.compile(r"[.,\s]")


def _amount(match: re.Match[str], decimal_comma: bool) -> Figure:
    text, start = match.group(), match.start()
    unit = units.UNITS.get(_key(match["currency"] or match["dollar"] or match["unit"] or ""))
    before = match.string[max(start - 16, 0) : start].lower()
    hedge = next((hedge for hedge, words in _HEDGES.items() if before.endswith(words)), None)
    if match["fraction"] and unit:
        return Figure(
            text, start, "amount", units.FRACTIONS.get(_key(match["fraction"]), 0) / 100, 0.01, unit
        )
    if match["fraction"]:
        share = units.FRACTIONS.get(_key(match["fraction"]), 0)
        return Figure(text, start, "amount", share, share / 7, units.UNITS["%"], hedge)
    digits = match["digits"]
    value, step = _digits(digits, decimal_comma) if digits else _words(match["words"])
    scale = _scale(match)
    if match["letter"] == "m" and not unit and not _counts_things(match):
        scale, unit = 1, units.UNITS["m"]
    if digits and len(digits) == 4 and digits.isdigit() and 1000 <= value <= 2100 and scale == 1 and not unit:
        return Figure(text, start, "year", value, 10 if text.endswith("0s") else 1)
    if unit and unit.dimension in ("celsius", "fahrenheit") and _MINUS.search(before):
        sign = 6 if before.endswith("minus ") else 1
        return Figure(match.string[start - sign : match.end()], start - sign, "amount", -value, step, unit)
    if (
        step < 1
        and scale == 1
        and not (unit or hedge)
        and _NAME.search(match.string[max(start - 16, 0) : start])
    ):
        step = 0  # a version: 3.1 is no rounding of 3.12
    return Figure(text, start, "amount", value * scale, step * scale, unit, hedge)


def _key(spelling: str) -> str:
    return spelling.lower().replace("-", " ")


def _scale(match: re.Match[str]) -> float:
    words = _key(match["scales"]).strip()
    factor = units.SCALES.get(words) or math.prod(units.SCALES.get(word, 1) for word in words.split())
    return factor * units.LETTER_SCALES.get(match["letter"], 1)


def _counts_things(match: re.Match[str]) -> bool:
    """Whether the "m" is that of "5m users" rather than of "5m tall"."""
    following = match.string[match.end() : match.end() + 20].split()
    return bool(following) and (following[0].rstrip(".,").endswith("s") or following[0] == "people")


def _digits(digits: str, decimal_comma: bool) -> tuple[float, float]:
    *groups, last = _SEPARATORS.split(digits)
    marks = _SEPARATORS.findall(digits)
    if not marks:
        return float(last), 1
    may_be_grouped = len(last) == 3 and len(set(marks)) == 1 and groups[0].strip("0")
    if may_be_grouped and marks != ["," if decimal_comma else "."]:
        return float("".join(groups) + last), 1
    if marks.count(marks[-1]) > 1:  # a version such as 3.12.1, which only itself may match
        return float(groups[0] + "." + "".join(part.zfill(3) for part in (*groups[1:], last))), 0
    return float("".join(groups) + "." + last), 10.0 ** -len(last)


def _words(words: str) -> tuple[float, float]:
    total = 0.0
    for word in _key(words).split():
        total = total * 100 if word == "hundred" else total + units.NUMBER_WORDS.get(word, 0)
    return {"a": (1, 0.1), "half a": (0.5, 0.1)}.get(_key(words), (total, 1))


def _as_range(first: Figure, second: Figure, match: re.Match[str]) -> tuple[Figure, Figure]:
    """Complete the short end of "2010-12" or of "5 to 10 million"."""
    two_digits = len(second.text) == 2 and second.start == first.end + 1
    if first.kind == "year" and two_digits and first.value % 100 < second.value:
        return first, replace(second, kind="year", value=first.value // 100 * 100 + second.value)
    if first.kind == second.kind == "amount" and first.text[-1].isdigit():
        scale = _scale(match) if first.value * _scale(match) <= second.value else 1
        first = replace(
            first, value=first.value * scale, step=first.step * scale, unit=first.unit or second.unit
        )
    return first, second


def _dates(match: re.Match[str]) -> Iterator[Figure]:
    """The date, in both orders if it is as ambiguous as 1/2/2024, and its year as a figure of its own."""
    readings: list[tuple[float, str | None]]
    if match["iso"]:
        year, month, day = re.split("[-/]", match["iso"])
        readings = [(int(month), day)]
    elif match["numeric"]:
        first, second, year = re.split("[/.]", match["numeric"])
        readings = [
            (int(month), day) for month, day in ((first, second), (second, first)) if int(month) <= 12
        ]
    elif match["cjk_month"]:
        year, readings = match["cjk_year"], [(int(match["cjk_month"]), match["cjk_day"])]
    elif _is_a_word(match):
        return
    else:
        year = match["year"]
        readings = [(units.MONTHS[match["month"].lower()], match["day_before"] or match["day_after"])]
    for number, of_month in readings:
        date = Figure(match.group(), match.start(), "date", number)
        yield replace(date, day=int(of_month) if of_month else None, year=int(year) if year else None)
    if year:
        yield Figure(year, match.start() + match.group().index(year), "year", int(year))


def _is_a_word(match: re.Match[str]) -> bool:
    """Whether a lone "May" or "Jan" is the verb or somebody's name."""
    if match.group() != match["month"] or len(match["month"]) > 3:
        return False
    before = match.string[max(match.start() - 8, 0) : match.start()].lower()
    return not before.endswith(("in ", "of ", "since ", "until ", "last ", "early ", "late ", "from ", "to "))
