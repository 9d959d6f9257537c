"""Removes what a reader cannot see. Tabs and collapsed sections stay, since a reader can open them."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from perplexity_agent.web.extraction.notation import labels_an_icon
from perplexity_agent.web.extraction.outline import plain_chars
from perplexity_agent.web.extraction.styles import Style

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
_CONTROLS = ("aria-controls", "data-target", "data-bs-target")


def remove_hidden(tree: LexborHTMLParser, computed: list[tuple[LexborNode, Style]]) -> int:
    """Remove the invisible elements, and return how many characters they held outside links."""
    opened = _opened_by_controls(tree)
    resized = _ancestors(
        [node for node, style in computed if "font-size" in style and not _has_tiny_font(style)]
    )
    invisible = tree.css("[hidden], dialog:not([open])")
    invisible += filter(_is_a_hidden_label, tree.css(_HIDING_CLASSES))
    doomed = []
    for node, style in computed:
        if _is_invisible(style):
            if style.get("display") == "none" or not labels_an_icon(node):
                invisible.append(node)
        elif _has_tiny_font(style):
            # Layouts zero the font to close the gaps between children, which then set their own.
            own_text = [child for child in node.iter(include_text=True) if child.is_text_node]
            doomed += own_text if node.mem_id in resized else [node]
    closed = [node for node in invisible if _can_be_opened(node, opened)]
    doomed += [node for node in invisible if not _can_be_opened(node, opened)]
    for node in closed:
        # Open it, or the search for the main content would pass it over.
        node.attrs["style"] = node.attrs["aria-hidden"] = ""
    before = plain_chars(tree.body) if doomed else 0
    for node in doomed:
        # A page that hides all of itself is waiting for a script to show it.
        if node.tag not in ("html", "body"):
            node.decompose(recursive=False)
    return before - plain_chars(tree.body) if doomed else 0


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
    return (
        (opacity is not None and opacity < 0.05 and not animated)
        or (bool(_TRANSPARENT.fullmatch(colour)) and not gradient)
        or (
            colour not in ("", "inherit", "initial", "unset")
            and colour == style.get("background-color", style.get("background"))
        )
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
