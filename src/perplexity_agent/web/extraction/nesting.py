"""Limits how deeply elements nest, because an HTML parser's time grows with the square of the depth."""

import re
from collections import Counter

from perplexity_agent.core.errors import TooLarge

_HARMLESS_TAGS = 12_000
_FLATTEN_BELOW = 500
_REFUSE_BELOW = 5000
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)([^<>]*+)>")
# Elements that have no end tag, or may leave it out.
_SELF_ENDING = frozenset(
    "a area base br col colgroup dd dt embed hr img input li link meta option p param source tbody td "  # noqa: SIM905
    "tfoot th thead tr track wbr".split()
)
_RAW_TEXT = ("script", "style")
_WRAPPERS = ("div", "span", "section", "article", "blockquote", "center", "font", "b", "i", "ul", "table")
_MAY_HIDE = re.compile(r"hidden|style", re.IGNORECASE)


def flatten(source: str) -> str:
    """Drop plain wrappers that lie deeper than a browser would go. Their text stays."""
    if source.count("<") < _HARMLESS_TAGS:
        return source
    styled = "<style" in source.lower()
    stack: list[tuple[str, bool]] = []  # Each open element, and whether it was kept.
    opened: Counter[str] = Counter()
    depth = 0
    raw_text = ""

    def visit(tag: re.Match[str]) -> str:
        nonlocal depth, raw_text
        name = tag[2].lower()
        if raw_text or name in _RAW_TEXT:
            if name == (raw_text or name):
                raw_text = "" if tag[1] else name
            return tag[0]
        is_empty = name in _SELF_ENDING or (tag[3].endswith("/") and name not in _WRAPPERS)
        if is_empty or (tag[1] and not opened[name]):
            return tag[0]
        if tag[1]:
            closed = ""
            while closed != name:
                closed, kept = stack.pop()
                opened[closed] -= 1
                depth -= kept
        else:
            may_hide = tag[3].strip(" /") and (styled or _MAY_HIDE.search(tag[3]))
            kept = depth < _FLATTEN_BELOW or name not in _WRAPPERS or bool(may_hide)
            stack.append((name, kept))
            opened[name] += 1
            depth += kept
        if depth > _REFUSE_BELOW:
            raise TooLarge(f"The page nests elements over {_REFUSE_BELOW:,} deep. Try another source.")
        return tag[0] if kept else " "

    return _TAG.sub(visit, source)
