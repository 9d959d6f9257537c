"""Edits YAML in place. Loading and dumping the whole file would indent and wrap it anew."""

import io
import json
import textwrap
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node
from ruamel.yaml.reader import ReaderError

from perplexity_agent.cli.clients.syntax import Malformed, nested


def parse(text: str) -> Any:
    try:
        return _yaml().load(text)
    except MarkedYAMLError as error:
        # The rest of this message would quote values, which may be secrets.
        problem = str(error.problem).partition(" with value")[0]
        raise Malformed(error.problem_mark.line + 1, problem) from None
    except ReaderError as error:
        raise Malformed(text.count("\n", 0, error.position) + 1, error.reason) from None


def put(text: str, path: Sequence[str], value: Any) -> str:
    text += "\n" * (text[-1:] not in ("", "\n"))
    mapping = _yaml().compose(text)
    if not isinstance(mapping, MappingNode):
        return text + _block(nested(path, value), 0)
    top = len(text)  # Where a member can be added without parting a comment from its subject.
    while True:
        name, *path = path
        key, child = next(((key, child) for key, child in mapping.value if key.value == name), (None, None))
        if not (key and path and isinstance(child, MappingNode) and child.value):
            break
        mapping, top = child, text.index("\n", key.end_mark.index) + 1
    member = {name: nested(path, value)}
    flow = json.dumps(member, ensure_ascii=False)[1:-1]
    if key and child:
        written = flow if mapping.flow_style else _block(member, key.start_mark.column).strip()
        return text[: key.start_mark.index] + written + text[_end(text, key, child) :]
    if mapping.flow_style:
        inside = text.index("{", mapping.start_mark.index) + 1
        return text[:inside] + flow + ", " * bool(mapping.value) + text[inside:]
    return text[:top] + _block(member, mapping.value[0][0].start_mark.column) + text[top:]


def _end(text: str, key: Node, value: Node) -> int:
    """Where a member's last word ends. A block's own mark lies beyond the comments that follow it."""
    while isinstance(value, CollectionNode) and not value.flow_style:
        key, value = value.value[-1] if isinstance(value, MappingNode) else (key, value.value[-1])
    if value.start_mark.index == value.end_mark.index:
        return text.index(":", key.end_mark.index) + 1
    return len(text[: value.end_mark.index].rstrip())


def _block(value: Any, column: int) -> str:
    yaml, written = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(value, written)
    return textwrap.indent(written.getvalue(), " " * column)


def _yaml() -> YAML:
    return YAML(typ="safe", pure=True)
