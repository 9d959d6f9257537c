"""Just enough CSS to tell which elements a page's own styles make invisible."""

import re
from collections.abc import Iterator

Style = dict[str, str]

_TOKEN = re.compile(r"""/\*.*?(?:\*/|\Z)|"[^"\n]*"?|'[^'\n]*'?|[{};]|[^{};"'/]+|/""", re.DOTALL)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([0-7][0-9a-f]|0{1,4}[0-7][0-9a-f]) ?|(.))")
_LENGTH = re.compile(r"(-?(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12}))([a-z%]{0,4})")
_PIXELS = {"em": 16, "rem": 16, "pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8, "vw": 12, "vh": 12}
_OFF_SCREEN_PX = 900
_OFFSETS = ("left", "top", "right", "bottom", "margin-left", "margin-top", "text-indent")
_TRANSPARENT = re.compile(r"transparent|#[0-9a-f]{3}0|#[0-9a-f]{6}00|(?:rgb|hsl)a\(.{0,40}[,/] ?0(?:\.0+)?\)")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]{0,2}){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)")
# A desktop screen meets these conditions; print and small-screen rules do not apply to it.
_APPLIES = re.compile(
    r"@(?:layer|supports)\b.*|@media ?(?:(?:only )?(?:screen|all))?(?: and )?(?:\(min-width:[^()]{1,20}\))?"
)


def declarations(text: str) -> Style:
    """The properties of one rule or `style` attribute. An important value keeps its `!`."""
    style: Style = {}
    text = _COMMENT.sub("", text.lower())
    text = _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), text)
    for declaration in text.split(";"):
        name, _, written = declaration.partition(":")
        value, important, _ = written.partition("!")
        if value.strip():
            cascade(style, {name.strip(): " ".join(value.split()) + important})
    return style


def cascade(style: Style, later: Style) -> None:
    for name, value in later.items():
        if value.endswith("!") or not style.get(name, "").endswith("!"):
            style[name] = value


def applies(at_rule: str) -> bool:
    return bool(_APPLIES.fullmatch(" ".join(at_rule.lower().split())))


def rules(sheet: str) -> Iterator[tuple[str, Style]]:
    """Each selector list that applies on a desktop screen, with its properties."""
    # One entry per open brace: a selector, "@" for a group that applies, or "" for a block to skip.
    blocks: list[str] = []
    pending: list[str] = []
    for token in _TOKEN.findall(sheet + "}"):
        outer = blocks[-1] if blocks else "@"
        if token == "{":
            prelude = "".join(pending).strip().removeprefix("<!--").strip()
            if prelude.startswith("@"):
                prelude = "@" if applies(prelude) else ""
            blocks.append(prelude if outer == "@" else "")
        elif token == "}":
            if blocks and blocks.pop() not in ("", "@"):
                yield outer, declarations("".join(pending))
        elif token != ";" or outer != "@":
            if not token.startswith("/*"):
                pending.append(token)
            continue
        pending.clear()


def is_invisible(style: Style) -> bool:
    style = {name: value.rstrip("!") for name, value in style.items()}
    return (
        style.get("display") == "none"
        or style.get("visibility") in ("hidden", "collapse")
        or style.get("content-visibility") == "hidden"
        or _is_faded(style)
        or _is_shrunk(style)
        or _is_off_screen(style)
    )


def has_tiny_font(style: Style) -> bool:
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
    length = _LENGTH.fullmatch(value.rstrip("!"))
    return float(length[1]) * _PIXELS.get(length[2], 1) if length else None
