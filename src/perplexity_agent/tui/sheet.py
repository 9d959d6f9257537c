"""A document's lines. Only blocks that come into view are set; the heights of the rest are guessed."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from textual.strip import Strip

from perplexity_agent.tui.typesetting import Block, Typesetter


class Place(NamedTuple):
    """A line, named so that it stays the same one when the blocks above it are set."""

    block: int = 0
    line: int = 0


class Sheet:
    def __init__(self, blocks: Sequence[Block], typesetter: Typesetter, earlier: "Sheet | None") -> None:
        self.blocks = blocks
        self._typesetter = typesetter
        known = earlier._set if earlier and earlier._typesetter is typesetter else {}
        self._set: dict[Block, list[Strip]] = {block: known[block] for block in blocks if block in known}
        self._heights = [
            len(self._set[block]) if block in self._set else self._guess(block) for block in blocks
        ]
        self._starts = [0, *accumulate(self._heights)]

    @property
    def height(self) -> int:
        """Without the gap after the last block."""
        return max(self._starts[-1] - bool(self.blocks and self.blocks[-1].spaced), 0)

    def place_of(self, y: int) -> Place:
        at = max(min(bisect_right(self._starts, y), len(self.blocks)) - 1, 0)
        return Place(at, y - self._starts[at])

    def line(self, y: int) -> Strip:
        if y >= self.height:
            return Strip([])
        at, line = self.place_of(y)
        lines = self._lines(at)
        return lines[line] if line < len(lines) else Strip([])

    def prepare(self, place: Place | None, rows: int) -> int:
        """Set a screenful on each side of a place, or of the end. Returns the `y` for the top row."""
        at = len(self.blocks) if place is None else min(place.block, len(self.blocks))
        self._set_enough(range(at - 1, -1, -1), rows + 1)
        self._set_enough(range(at, len(self.blocks)), rows + (place.line if place else 0) + 1)
        self._starts = [0, *accumulate(self._heights)]
        last = max(self.height - rows, 0)
        return min(self._starts[at] + place.line, last) if place else last

    def _set_enough(self, indices: Iterable[int], rows: int) -> None:
        for at in indices:
            self._heights[at] = len(self._lines(at))
            if (rows := rows - self._heights[at]) <= 0:
                break

    def _lines(self, at: int) -> list[Strip]:
        block = self.blocks[at]
        if block not in self._set:
            self._set[block] = self._typesetter.lines(block)
        return self._set[block]

    def _guess(self, block: Block) -> int:
        return len(block.text) // self._typesetter.width + block.text.count("\n") + 1 + block.spaced
