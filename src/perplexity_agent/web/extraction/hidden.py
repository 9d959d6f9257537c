"""Removes what a reader cannot see. Tabs and collapsed sections stay, since a reader can open them."""

import re
from collections import defaultdict
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from perplexity_agent.web.extraction import styles
from perplexity_agent.web.extraction.styles import Style

# Anything but a lone class or id costs a pass over the page.
_MAX_COMPOUND_SELECTORS = 200
_NAME = re.compile(r"[.#](?:[\w-]|\\.)+")
_RELEVANT = re.compile(
    r"display|(?:content-)?visibility|opacity|font(?:-size)?|(?:max-)?(?:width|height)|overflow.*|clip.*"
    r"|left|top|right|bottom|margin-(?:left|top)|padding-(?:top|bottom)|text-indent|transform|animation.*"
    r"|color|.*background(?:-color|-clip)?"
)
_PANEL = re.compile(
    r"(?<![a-z])(?:tabs?[-_]{0,2}(?:pane|content|item|body)|tabbed|accordion|collaps|spoiler|faq"
    r"|expandable|(?:read|show)-?more|toggle-?content)"
)
_CONTROLS = ("aria-controls", "data-target", "data-bs-target")


def remove_hidden(tree: LexborHTMLParser) -> int:
    """Returns how many characters of text went."""
    computed = _computed_styles(tree)
    opened = _opened_by_controls(tree)
    resized = _ancestors(
        [
            node
            for node, style in computed.values()
            if "font-size" in style and not styles.has_tiny_font(style)
        ]
    )
    invisible = tree.css("[hidden], dialog:not([open])")
    doomed = []
    for node, style in computed.values():
        if styles.is_invisible(style):
            invisible.append(node)
        elif styles.has_tiny_font(style):
            # Layouts zero the font to close the gaps between children, which then set their own.
            own_text = [child for child in node.iter(include_text=True) if child.is_text_node]
            doomed += own_text if node.mem_id in resized else [node]
    closed = [node for node in invisible if _can_be_opened(node, opened)]
    doomed += [node for node in invisible if not _can_be_opened(node, opened)]
    for node in closed:
        # Open it, or the search for the main content would pass it over.
        node.attrs["style"] = node.attrs["aria-hidden"] = ""
    before = len(tree.text(strip=True)) if doomed else 0
    for node in doomed:
        # A page that hides all of itself is waiting for a script to show it.
        if node.tag not in ("html", "body"):
            node.decompose(recursive=False)
    return before - len(tree.text(strip=True)) if doomed else 0


def _computed_styles(tree: LexborHTMLParser) -> dict[int, tuple[LexborNode, Style]]:
    computed: dict[int, tuple[LexborNode, Style]] = {}

    def apply(node: LexborNode, style: Style) -> None:
        styles.cascade(computed.setdefault(node.mem_id, (node, {}))[1], style)

    if sheet := _sheet(tree):
        named = _by_name(tree)
        budget = _MAX_COMPOUND_SELECTORS
        for selector in sorted(sheet, key=lambda selector: (selector.count("#"), selector.count("."))):
            names = [name.replace("\\", "") for name in _NAME.findall(selector)]
            nodes = []
            if _NAME.fullmatch(selector):
                nodes = named.get(names[0], [])
            elif names and budget and all(name in named for name in names):
                budget -= 1
                with suppress(SelectolaxError):
                    nodes = tree.css(selector)
            for node in nodes:
                apply(node, sheet[selector])
    for node in tree.css("[style]"):
        apply(node, styles.declarations(node.attrs.sget("style")))
    return computed


def _sheet(tree: LexborHTMLParser) -> dict[str, Style]:
    """The relevant properties of each selector, in the order of its last rule."""
    sheet: dict[str, Style] = {}
    for element in tree.css("style:not(noscript style)"):
        if not styles.applies(f"@media {element.attrs.sget('media')}"):
            continue
        for selectors, style in styles.rules(element.text()):
            relevant = {name: value for name, value in style.items() if _RELEVANT.fullmatch(name)}
            for selector in map(str.strip, selectors.split(",") if relevant else ()):
                if ":" not in selector.replace("\\:", ""):
                    sheet[selector] = sheet.pop(selector, {})
                    styles.cascade(sheet[selector], relevant)
    return sheet


def _by_name(tree: LexborHTMLParser) -> dict[str, list[LexborNode]]:
    named = defaultdict(list)
    for node in tree.css("[class]"):
        for name in set(node.attrs.sget("class").split()):
            named[f".{name}"].append(node)
    for node in tree.css("[id]"):
        named[f"#{node.id}"].append(node)
    return named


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


def _can_be_opened(node: LexborNode, opened: set[str]) -> bool:
    # React streams finished parts of a page as hidden `S:n` elements, and moves them into place.
    return is_panel(node) or bool(node.id and (node.id in opened or re.fullmatch(r"S:[0-9a-f]+", node.id)))


def _ancestors(nodes: list[LexborNode]) -> set[int]:
    found = set()
    for node in nodes:
        parent = node.parent
        while parent is not None and parent.mem_id not in found:
            found.add(parent.mem_id)
            parent = parent.parent
    return found
