"""Edits JSON in place, with the comments and trailing commas that editors' settings allow."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from perplexity_agent.cli.clients.syntax import Malformed, nested

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*+|/\*[\s\S]*?\*/)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[}}\]])")
_PUNCTUATION = re.compile(r"[\s,:]*+")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Member:
    key_start: int
    start: int
    end: int


def parse(text: str) -> Any:
    strict = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    try:
        return json.loads(strict) if strict.strip() else None
    except json.JSONDecodeError as error:
        raise Malformed(error.lineno, error.msg.removesuffix(" at").lower()) from None


def put(text: str, path: Sequence[str], value: Any) -> str:
    if not _blank(_COMMENT, text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    code = _blank(_COMMENT, text)
    indented = re.search(r'^([ \t]+)"', code, re.MULTILINE)
    step = indented[1] if indented else "  "
    opening = code.index("{")
    while True:
        name, *path = path
        members, closing = _members(code, opening)
        found = members.get(name)
        if not (found and path and code[found.start] == "{"):
            break
        opening = found.start
    if found:
        written = _written(nested(path, value), _margin(text, found.key_start), step)
        return text[: found.start] + written + text[found.end :]

    outer = _margin(text, opening)
    last = max(members.values(), key=lambda member: member.end, default=None)
    inner = _margin(text, last.key_start) if last and "\n" in code[opening : last.key_start] else outer + step
    added = f"\n{inner}{_written(name, '', step)}: {_written(nested(path, value), inner, step)}"
    head = text[:closing].rstrip()  # A comment after the last member stays beside it.
    gap = text[len(head) : closing]
    if last and "," not in code[last.end : closing]:
        head = f"{head[: last.end]},{head[last.end :]}"
    return head + added + (gap if "\n" in gap else f"\n{outer}") + text[closing:]


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of what the pattern's group matches, so that offsets and line numbers hold."""
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0], text)


def _members(code: str, opening: int) -> tuple[dict[str, _Member], int]:
    """The members of the object that opens at this offset, and the offset at which it closes."""
    strict, members = _blank(_TRAILING_COMMA, code), {}
    at = _past_punctuation(strict, opening + 1)
    while strict[at] != "}":
        name, key_end = _DECODER.raw_decode(strict, at)
        start = _past_punctuation(strict, key_end)
        members[name] = _Member(at, start, _DECODER.raw_decode(strict, start)[1])
        at = _past_punctuation(strict, members[name].end)
    return members, at


def _past_punctuation(code: str, at: int) -> int:
    return next(_PUNCTUATION.finditer(code, at)).end()


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def _written(value: Any, margin: str, step: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{margin}")
