"""Cuts long Markdown into parts that each make sense alone."""

import re
from collections.abc import Iterator

from perplexity_agent.core.text.passages import cut

_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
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
    lines: list[str] = []
    fence = ""
    for line in text.split("\n"):
        if fence or line.strip():
            lines.append(line)
            if mark := _FENCE.match(line.lstrip()):
                fence = mark[0] if not fence else "" if mark[0].startswith(fence) else fence
        elif lines:
            yield "\n".join(lines)
            lines = []
    if lines:
        yield "\n".join(lines)


def _pieces(block: str, limit: int) -> list[str]:
    if len(block) <= limit:
        return [block]
    head = tail = ""
    first, _, rest = block.partition("\n")
    if (fence := _FENCE.match(first)) and len(first) < limit // 4:
        head, tail, block = first + "\n", "\n" + fence[0], rest.removesuffix(fence[0]).rstrip()
    elif (table := _TABLE_HEAD.match(block)) and table.end() < limit // 2:
        head, block = table[0], block[table.end() :]
    return [head + block[start:end] + tail for start, end in cut(block, (0, len(block)), limit)]
