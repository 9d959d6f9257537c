"""An amount, year, date or time, and whether one states another."""

import math
from typing import Literal, NamedTuple

from perplexity_agent.claims import units
from perplexity_agent.claims.units import Unit

Hedge = Literal["about", "over", "under"]
# How far the real value may be from a hedged one.
_ABOUT, _BEYOND = 0.1, 0.33
# These mostly count nothing ("no one", "at first", "the second half"), so a claim need not back them.
CASUAL = ("one", "first", "once", "second", "twice", "zero", "half")
HALF_A_DAY = 720


class Figure(NamedTuple):
    """`step` is the precision as written: 100 for "1.2k", and 0 for a version.

    A date has its month as `value`, and a time its minutes since midnight. `minus` is apart from `value`,
    except in a temperature, since "fell 2%" says the same as "-2%". An `ambiguous` date may have its day and
    month the other way round, and such a time may be twelve hours later.
    """

    text: str
    start: int
    kind: Literal["amount", "year", "date", "time"]
    value: float
    step: float = 1
    unit: Unit | None = None
    hedge: Hedge | None = None
    day: int | None = None
    year: int | None = None
    minus: bool = False
    ambiguous: bool = False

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
        if self.kind in ("date", "time") or other.kind in ("date", "time"):
            return self.kind == other.kind and self._coincides(other)
        if {self.hedge, other.hedge} == {"over", "under"} and self.kind == "amount":
            return False
        if self.kind == "year":
            return self.value <= other.value < self.value + self.step
        if self.step == other.step == 0:
            return self.text.lstrip("v").removesuffix(".0") == other.text.lstrip("v").removesuffix(".0")
        if not (self.unit and other.unit):
            return self._rounds(other.value) if other.kind == "amount" else self.value == other.value
        converted = units.convert(other.value, other.unit, self.unit)
        return converted is not None and self._rounds(converted)

    def rivals(self, other: "Figure") -> bool:
        """Whether `other` could stand in this figure's place, and would say something else."""
        if self.kind != other.kind or other.casual or self.stated_by(other):
            return False
        if self.unit == other.unit and self.hedge == ("over" if other.value > self.value else "under"):
            return self.value == other.value or other.hedge not in (None, "about", self.hedge)
        dimensions = {figure.unit and figure.unit.dimension for figure in (self, other)}
        return len(dimensions) == 1 or self.value == other.value

    def _coincides(self, other: "Figure") -> bool:
        if self.kind == "time":
            return abs(self.value - other.value) in (0, HALF_A_DAY * (self.ambiguous or other.ambiguous))
        if self.year != other.year and None not in (self.year, other.year):
            return False
        if self.value == other.value and self.day in (None, other.day):
            return True
        return (
            self.ambiguous != other.ambiguous and self.value == other.day and self.day in (None, other.value)
        )

    def _rounds(self, actual: float) -> bool:
        value, error = self.value, abs(actual - self.value)
        if self.hedge == ("under" if actual > value else "over") and not math.isclose(
            actual, value, rel_tol=0.01
        ):
            return False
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
