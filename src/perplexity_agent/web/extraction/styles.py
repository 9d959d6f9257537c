"""Applies a page's own styles: removes what they hide, and marks what they strike out, raise or lower.

Tabs and collapsed sections stay, since a reader can open them.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from perplexity_agent.web.extraction.markdown import FORM
from perplexity_agent.web.extraction.notation import labels_an_icon, remove
from perplexity_agent.web.extraction.outline import plain_chars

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
_LENGTH = re.compile(r"(-?(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12}))([a-z%]{0,4})")
_PIXELS = {"em": 16, "rem": 16, "pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8, "vw": 12, "vh": 12}
_OFF_SCREEN_PX = 900
_OFFSETS = ("left", "top", "right", "bottom", "margin-left", "margin-top", "text-indent")
_TRANSPARENT = re.compile(r"transparent|#[0-9a-f]{3}0|#[0-9a-f]{6}00|(?:rgb|hsl)a\(.{0,40}[,/] ?0(?:\.0+)?\)")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]{0,2}){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)")
_PANEL = re.compile(
    r"(?<![a-z])(?:tabs?[-_]{0,2}(?:pane|content|item|body)|tabbed|accordion|collaps|spoiler|faq"
    r"|expandable|(?:read|show)-?more|toggle-?content)"
)
_HIDING_CLASSES = ".hidden, .hide, .d-none, .is-hidden, .display-none"
_SHOWN_ON_A_DESKTOP = re.compile(r"(?:sm|md|lg|xl)[:-](?:block|flex|inline|grid|table)")
# React streams finished parts of a page as hidden `S:n` elements, and moves them into place.
_STREAMED = re.compile(r"S:[0-9a-f]+")
_CONTROLS = ("aria-controls", "data-target", "data-bs-target")
_STRUCK_CLASSES = ".line-through, .text-decoration-line-through, .strike, .strikethrough, .strike-through"


def apply(tree: LexborHTMLParser) -> int:
    """Return how many characters outside links were removed."""
    computed = _computed(tree)
    remove(tree, "style")
    hidden = {node.mem_id: node for node in _hidden(tree, computed)}.values()
    displayed = {node.mem_id for node, style in computed if style.get("display") != "none"}
    for node in hidden:
        if node.tag in ("td", "th") and node.mem_id in displayed and "hidden" not in node.attrs:
            node.insert_before(tree.create_node("td"))  # Or the next cell would move into its column.
        node.decompose(recursive=False)
    _mark_forms(tree, computed)
    # Each has left its parent by now, so no text is counted twice.
    return sum(map(plain_chars, hidden))


def _computed(tree: LexborHTMLParser) -> list[tuple[LexborNode, Style]]:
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


def _mark_forms(tree: LexborHTMLParser, computed: list[tuple[LexborNode, Style]]) -> None:
    """Record the forms that come from styles and roles, so that they are written like their tags."""
    for node in tree.css(f"{_STRUCK_CLASSES}, [role=deletion]"):
        node.attrs[FORM] = "s"
    for node in tree.css("[role=heading]:not(h1, h2, h3, h4, h5, h6)"):
        node.attrs[FORM] = "h" + (node.attrs.get("aria-level") or "2")
    for node, style in computed:
        if "line-through" in style.get("text-decoration-line", style.get("text-decoration", "")):
            node.attrs[FORM] = "s"
        elif style.get("vertical-align") in ("super", "sub"):
            node.attrs[FORM] = style["vertical-align"][:3]


def _hidden(tree: LexborHTMLParser, computed: list[tuple[LexborNode, Style]]) -> list[LexborNode]:
    resized = _ancestors(
        [node for node, style in computed if "font-size" in style and not _has_tiny_font(style)]
    )
    invisible = tree.css("[hidden], dialog:not([open])")
    invisible += filter(_is_a_hidden_label, tree.css(_HIDING_CLASSES))
    hidden = []
    for node, style in computed:
        if _is_invisible(style):
            if style.get("display") == "none" or not labels_an_icon(node):
                invisible.append(node)
        elif _has_tiny_font(style):
            # Layouts zero the font to close the gaps between children, which then set their own.
            own_text = [child for child in node.iter(include_text=True) if child.is_text_node]
            hidden += own_text if node.mem_id in resized else [node]
    opened = _opened_by_controls(tree) if invisible else set()
    for node in invisible:
        if is_panel(node) or (node.id and (node.id in opened or _STREAMED.fullmatch(node.id))):
            # Open it, or the search for the main content would pass it over.
            node.attrs["style"] = node.attrs["aria-hidden"] = ""
        else:
            hidden.append(node)
    # A page that hides all of itself is waiting for a script to show it.
    return [node for node in hidden if node.tag not in ("html", "body")]


def _is_a_hidden_label(node: LexborNode) -> bool:
    """Style frameworks hide by these classes, but their sheets are not loaded, so only labels are trusted."""
    if _SHOWN_ON_A_DESKTOP.search(node.attrs.sget("class")) or node.css_first("h1, h2, h3, h4, p, pre, td"):
        return False
    return len(node.text(strip=True)) < 100 and not labels_an_icon(node)


def _opened_by_controls(tree: LexborHTMLParser) -> set[str]:
    ids = {
        target.removeprefix("#")
        for name in _CONTROLS
        for control in tree.css(f"[{name}]")
        for target in control.attrs.sget(name).split()
    }
    tabs = tree.css("a[role=tab], a[data-toggle], a[data-bs-toggle], [class*=tabs] > li > a")
    return ids | {tab.attrs.sget("href").removeprefix("#") for tab in tabs}


def is_panel(node: LexborNode) -> bool:
    """Whether an element is marked as a tab or a collapsed section."""
    attributes = node.attrs
    return (
        attributes.get("role") == "tabpanel"
        or attributes.get("hidden") == "until-found"
        or bool(_PANEL.search(attributes.sget("class").lower()))
    )


def _ancestors(nodes: list[LexborNode]) -> set[int]:
    found = set()
    for node in nodes:
        parent = node.parent
        while parent is not None and parent.mem_id not in found:
            found.add(parent.mem_id)
            parent = parent.parent
    return found


def _is_invisible(style: Style) -> bool:
    return (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or style.get("content-visibility") == "hidden"
        or _is_faded(style)
        or _is_shrunk(style)
        or _is_off_screen(style)
    )


def _has_tiny_font(style: Style) -> bool:
    size = _pixels(style.get("font-size") or style.get("font", "").partition("/")[0].partition(" ")[0])
    return size is not None and 0 <= size <= 1.5


def _is_faded(style: Style) -> bool:
    opacity = _pixels(style.get("opacity", ""))
    # Sections that slide in on scrolling start out transparent.
    animated = "animation" in style or "animation-name" in style or "translate" in style.get("transform", "")
    colour = style.get("color", "")
    gradient = "text" in (style.get("background-clip"), style.get("-webkit-background-clip"))
    background = style.get("background-color", style.get("background"))
    return (
        (opacity is not None and opacity < 0.05 and not animated)
        or (bool(_TRANSPARENT.fullmatch(colour)) and not gradient)
        or (colour not in ("", "inherit", "initial", "unset") and colour == background)
    )


def _is_shrunk(style: Style) -> bool:
    def is_flat(side: str) -> bool:
        sizes = (style.get(name, "") for name in (side, f"max-{side}"))
        return any((size := _pixels(value)) is not None and size <= 1 for value in sizes)

    narrow = is_flat("width")
    # Padding gives a box of no height its aspect ratio.
    low = is_flat("height") and not any("%" in style.get(f"padding-{end}", "") for end in ("top", "bottom"))
    cut = any(style.get(f"overflow{axis}") in ("hidden", "clip") for axis in ("", "-x", "-y"))
    return (
        (narrow and low)
        or ((narrow or low) and cut)
        or any(_CLIPPED.fullmatch(style.get(name, "")) for name in ("clip", "clip-path"))
        or bool(re.search(r"scale[xy]?\(0(?:\.0)?[,)]", style.get("transform", "")))
    )


def _is_off_screen(style: Style) -> bool:
    shifts = [style.get(name, "") for name in _OFFSETS]
    if "translate" in (transform := style.get("transform", "")):
        shifts += re.split(r"[(), ]", transform)
    offsets = [_pixels(shift) or 0 for shift in shifts]
    return min(offsets) <= -_OFF_SCREEN_PX or offsets[0] >= 10 * _OFF_SCREEN_PX


def _pixels(value: str) -> float | None:
    length = _LENGTH.fullmatch(value)
    return float(length[1]) * _PIXELS.get(length[2], 1) if length else None
