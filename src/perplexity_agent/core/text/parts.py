"""Cuts long Markdown into parts that each make sense alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from perplexity_agent.core.text.markdown import code_blocks
from perplexity_agent.core.text.passages import cut
from perplexity_agent.core.text.sentences import is_code

_BLANK_LINES = re.compile(r"\n\s*\n")
_TABLE_HEAD = re.compile(r"\|.*\n\|[-:| ]+\n")


def parts(text: str, limit: int) -> list[str]:
    """Parts of about `limit` characters at most, which end with a paragraph where they can.

    Each part of a long code block is fenced, and each part of a long table has its header.
    """
    found: list[str] = []
    for block in _blocks(text):
        for piece in _pieces(block, limit):
            if found and len(found[-1]) + len(piece) + 2 <= limit:
                found[-1] += "\n\n" + piece
            else:
                found.append(piece)
    return found


def _blocks(text: str) -> Iterator[str]:
    """What lies between blank lines, other than those in code."""
    code, start = list(code_blocks(text)), 0
    for gap in _BLANK_LINES.finditer(text := text.rstrip() + "\n\n"):
        at = bisect_right(code, (gap.start(), 0))
        if not (at and gap.start() < code[at - 1][1]):
            if (block := text[start : gap.start()].strip("\n")).strip():
                yield block
            start = gap.end()


def _pieces(block: str, limit: int) -> list[str]:
    if len(block) <= limit:
        return [block]
    head = tail = ""
    first, _, rest = block.partition("\n")
    if is_code(first) and len(first) < limit // 4:
        fence = first.removesuffix(first.lstrip(first[0]))
        head, tail, block = first + "\n", "\n" + fence, rest.removesuffix(fence).rstrip()
    elif (table := _TABLE_HEAD.match(block)) and table.end() < limit // 2:
        head, block = table[0], block[table.end() :]
    return [head + block[start:end] + tail for start, end in cut(block, (0, len(block)), limit)]
