"""Works out the styles that a page's own style sheets and `style` attributes give to its elements."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

Style = dict[str, str]

# Any selector but a lone class or id costs a pass over the page.
_MAX_COMPOUND_SELECTORS = 200
_NAME = re.compile(r"[.#](?:[\w-]|\\.)+")
_PLAIN_RULE = re.compile(r"""(?<=[{}])([^{}"'/@;]*+)\{[^{}"'/]*+\}""")
_RELEVANT = re.compile(
    r"display|(?:content-)?visibility|opacity|font(?:-size)?|(?:max-)?(?:width|height)|overflow.*|clip.*"
    r"|left|top|right|bottom|margin-(?:left|top)|padding-(?:top|bottom)|text-indent|transform|animation.*"
    r"|color|.*background(?:-color|-clip)?|text-decoration(?:-line)?|vertical-align"
)
# A desktop screen meets these conditions; print and small-screen rules do not apply to it.
_DESKTOP = re.compile(r"(?:(?:only )?(?:screen|all))?(?: and )?(?:\(min-width:[^()]{1,20}\))?")


def computed(tree: LexborHTMLParser) -> list[tuple[LexborNode, Style]]:
    """Each styled element, with the values that win the cascade. Nothing is inherited."""
    found: dict[int, tuple[LexborNode, list[tuple[bool, str, str]]]] = {}
    elements = tree.css("style:not(noscript style)")
    sheets = [node.text() for node in elements if _is_for_desktop(node.attrs.sget("media"))]
    named = _by_name(tree) if any(sheets) else {}
    rules = [rule for sheet in sheets for rule in _rules(sheet, named)]
    budget = _MAX_COMPOUND_SELECTORS
    for selector, block in sorted(rules, key=lambda rule: (rule[0].count("#"), rule[0].count("."))):
        nodes = []
        if _NAME.fullmatch(selector):
            nodes = named[selector.replace("\\", "")]
        elif budget and _declarations(block):
            budget -= 1
            with suppress(SelectolaxError):
                nodes = tree.css(selector)
        for node in nodes:
            found.setdefault(node.mem_id, (node, []))[1].extend(_declarations(block))
    for node in tree.css("[style]"):
        found.setdefault(node.mem_id, (node, []))[1].extend(_declarations(node.attrs.sget("style")))
    return [
        (node, {name: value for _, name, value in sorted(declared, key=lambda each: each[0])})
        for node, declared in found.values()
    ]


def _rules(sheet: str, named: Container[str]) -> Iterator[tuple[str, str]]:
    """Each selector that can match on a desktop screen, with the text of its declarations."""
    # Most rules of a large sheet are for other pages, and tinycss2 takes two seconds a megabyte.
    sheet = _PLAIN_RULE.sub(lambda rule: rule[0] if _usable(rule[1], named) else "", sheet)
    with suppress(RecursionError):
        pending = tinycss2.parse_stylesheet(sheet)[::-1]
        while pending:
            rule = pending.pop()
            if rule.type == "qualified-rule":
                for selector in _usable(_written(rule.prelude), named):
                    yield selector, tinycss2.serialize(rule.content)
            elif rule.type == "at-rule" and rule.content:
                is_media = rule.lower_at_keyword == "media" and _is_for_desktop(_written(rule.prelude))
                if is_media or rule.lower_at_keyword in ("layer", "supports"):
                    pending += tinycss2.parse_rule_list(rule.content)[::-1]


def _usable(selectors: str, named: Container[str]) -> list[str]:
    """The selectors whose classes and ids are all on the page, and that need no state such as `:hover`."""
    return [
        selector.strip()
        for selector in selectors.split(",")
        if ":" not in selector.replace("\\:", "")
        and (names := _NAME.findall(selector))
        and all(name.replace("\\", "") in named for name in names)
    ]


@lru_cache(maxsize=4096)
def _declarations(block: str) -> list[tuple[bool, str, str]]:
    """For each declaration that can affect the text: whether it is important, its name and its value."""
    with suppress(RecursionError):
        return [
            (each.important, each.lower_name, _written(each.value).lower())
            for each in tinycss2.parse_blocks_contents(block)
            if each.type == "declaration" and _RELEVANT.fullmatch(each.lower_name)
        ]
    return []


def _written(tokens: list[tinycss2.ast.Node]) -> str:
    return " ".join(tinycss2.serialize(token for token in tokens if token.type != "comment").split())


def _is_for_desktop(media: str) -> bool:
    return bool(_DESKTOP.fullmatch(" ".join(media.lower().split())))


def _by_name(tree: LexborHTMLParser) -> dict[str, list[LexborNode]]:
    named = defaultdict(list)
    for node in tree.css("[class]"):
        for name in set(node.attrs.sget("class").split()):
            named[f".{name}"].append(node)
    for node in tree.css("[id]"):
        named[f"#{node.id}"].append(node)
    return named
