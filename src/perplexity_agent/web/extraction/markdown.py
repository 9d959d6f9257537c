"""Writes an HTML element as Markdown. Text is not escaped, so that it can be quoted word for word."""

import re
from itertools import groupby
from urllib.parse import urljoin

from selectolax.lexbor import LexborNode

BLOCKS = frozenset(
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre section summary table "
    "tbody td tfoot th thead tr ul".split()
)
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "strike": "~~"}
_MAX_DEPTH = 150
_MAX_SPAN = 20
_MAX_LINK_CHARS = 2000
_FENCE = "```"
_LANGUAGE = re.compile(r"(?:^| )(?:lang(?:uage)?|highlight(?:-source)?)-([\w+#-]{1,20})")
_LINE_NUMBERS = ".linenos, .lineno, .linenodiv, .line-number, .line-numbers-rows, .gutter, .lnt, .ln"
_URL_ESCAPES = str.maketrans({" ": "%20", "(": "%28", ")": "%29", "<": "%3C", ">": "%3E"})


def render(node: LexborNode, base_url: str) -> str:
    flow = _Flow(base_url, 0)
    flow.add(node)
    return "\n\n".join(flow.finish())


class _Flow:
    """Finished blocks, and the pieces of the paragraph being written."""

    def __init__(self, base_url: str, depth: int) -> None:
        self._base_url = base_url
        self._depth = depth
        self._blocks: list[str] = []
        self._line: list[str] = []

    def finish(self) -> list[str]:
        """End the paragraph, and return all blocks so far."""
        if self._line:
            lines = (" ".join(line.split()) for line in "".join(self._line).split("\n"))
            self._blocks += [part for raw in "\n".join(lines).split("\n\n") if (part := raw.strip())]
            self._line.clear()
        return self._blocks

    def add(self, node: LexborNode) -> None:
        tag = node.tag or ""
        if node.is_text_node:
            self._line.append((node.text_content or "").replace("\n", " "))
        elif self._depth > _MAX_DEPTH:
            self._line.append(node.text(separator=" "))
        elif tag in BLOCKS:
            self.finish()
            self._add_block(node, tag)
        elif tag == "br":
            self._line.append("\n")
        elif tag in ("code", "kbd", "tt") and not node.css_first("pre"):
            self._add_code(node)
        elif tag == "a":
            target = self._absolute(node.attrs.sget("href"))
            self._add_marked(node, *(("[", f"]({target})") if target else ("", "")))
        elif tag in _MARKS:
            self._add_marked(node, _MARKS[tag], _MARKS[tag])
        elif tag == "sup" and node.text().strip().lstrip("-−").isdecimal() and not node.css_first("a"):
            self._line.append("^" + node.text().strip())
        elif tag == "math":
            source = node.css_first("annotation")
            formula = node.attrs.get("alttext") or (source or node).text()
            self._line.append(f"${' '.join(formula.split())}$")
        else:
            self._add_children(node)

    def _add_children(self, node: LexborNode) -> None:
        self._depth += 1
        after_element = False
        for child in node.iter(include_text=True):
            # Styles set neighbouring links and labels apart, where the markup has no space.
            is_element = child.tag in ("a", "span", "time", "label", "button")
            if is_element and after_element and child.text()[:2].istitle() and len(child.text()) > 1:
                self._line.append(" ")
            after_element = is_element
            self.add(child)
        self._depth -= 1

    def _inside(self, node: LexborNode) -> "_Flow":
        inner = _Flow(self._base_url, self._depth)
        inner._add_children(node)
        return inner

    def _add_block(self, node: LexborNode, tag: str) -> None:
        if tag == "pre":
            self._blocks += _code_block(node)
        elif tag in ("ul", "ol", "menu"):
            self._blocks += self._list(node)
        elif tag == "table" and _holds_data(node):
            self._blocks += self._table(node)
        elif tag == "blockquote":
            self._blocks += _prefixed(self._inside(node).finish(), "> ", "> ", "\n>\n")
        elif tag in ("h1", "h2", "h3", "h4", "h5", "h6"):
            if text := self._one_line(node):
                self._blocks.append(f"{'#' * int(tag[1])} {text}")
        else:
            self._add_children(node)
            self.finish()

    def _add_marked(self, node: LexborNode, opening: str, closing: str) -> None:
        inner = self._inside(node)
        if inner._blocks:
            blocks = inner.finish()
            if opening == "[" and "\n" not in blocks[0]:
                hashes = blocks[0][: len(blocks[0]) - len(blocks[0].lstrip("# "))]
                blocks[0] = f"{hashes}[{blocks[0].removeprefix(hashes)}{closing}"
            self.finish().extend(blocks)
            return
        text = "".join(inner._line)
        core = text.strip()
        if node.tag == "a" and core in ("¶", "#", "§", "🔗", "\u200b"):
            return
        if core and "\n" not in core:
            start = text.index(core)
            text = f"{text[:start]}{opening}{core}{closing}{text[start + len(core) :]}"
        self._line.append(text)

    def _add_code(self, node: LexborNode) -> None:
        code = _verbatim(node)
        if "\n" in code.strip() and (node.css_first("br, div") or "\n  " in code) and len(code) > 80:
            self.finish().extend(_code_block(node))
        elif code.strip():
            code = code.replace("\n", " ")
            self._line.append(f"`` {code} ``" if "`" in code else f"`{code}`")

    def _one_line(self, node: LexborNode) -> str:
        child = node.first_child
        if child and child.is_text_node and not child.next:
            return " ".join(node.text().split())
        return " ".join(" ".join(self._inside(node).finish()).split())

    def _list(self, node: LexborNode) -> list[str]:
        start = node.attrs.sget("start")
        number = int(start) if start.isdecimal() and len(start) < 9 else 1
        parts: list[str] = []
        for item in node.iter(include_text=True):
            inner = _Flow(self._base_url, self._depth + 1)
            inner.add(item)
            if item.tag != "li":
                parts += _prefixed(inner.finish(), "  ", "  ", "\n")
            elif blocks := inner.finish():
                marker = f"{number}. " if node.tag == "ol" else "- "
                parts += _prefixed(blocks, marker, " " * len(marker), "\n")
                number += 1
        return _joined(parts, "\n")

    def _table(self, node: LexborNode) -> list[str]:
        rows: list[list[str]] = []
        spanned: dict[int, tuple[int, str]] = {}  # By column: the last row that a cell covers, and its text.
        for index, row in enumerate(node.css("tr")):
            cells: list[str] = []
            for cell in [*row.css("td, th"), None]:
                while spanned.get(len(cells), (-1, ""))[0] >= index:
                    cells.append(spanned[len(cells)][1])
                if cell is not None:
                    text = self._one_line(cell).replace("|", "\\|")
                    spans = cell.attributes
                    for part in [text] + [""] * (_span(spans.get("colspan")) - 1):
                        spanned[len(cells)] = (index + _span(spans.get("rowspan")) - 1, part)
                        cells.append(part)
            if any(cells):
                rows.append(cells)
        caption = node.css_first("caption")
        blocks = self._inside(caption).finish() if caption else []
        if rows:
            width = max(map(len, rows))
            lines = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width, *rows[1:]]
            blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
        return blocks

    def _absolute(self, href: str) -> str:
        """A link's target, or "" for one that leads nowhere but this page or a script."""
        href = href.strip()
        try:
            url = urljoin(self._base_url, href) if href and not href.startswith("#") else ""
        except ValueError:
            return ""
        usable = url.lower().startswith(("http://", "https://", "mailto:")) and len(url) <= _MAX_LINK_CHARS
        return url.translate(_URL_ESCAPES) if usable else ""


def _prefixed(blocks: list[str], first: str, rest: str, separator: str) -> list[str]:
    """Indent or quote blocks. Code stays at the margin, so that it can be copied as it is."""
    marked = []
    for block in blocks:
        marked.append(block if block.startswith(_FENCE) else first + block.replace("\n", "\n" + rest))
        first = rest
    return _joined(marked, separator)


def _joined(blocks: list[str], separator: str) -> list[str]:
    joined: list[str] = []
    for is_code, group in groupby(blocks, lambda block: block.startswith(_FENCE)):
        joined.append(("\n\n" if is_code else separator).join(group))
    return joined


def _holds_data(table: LexborNode) -> bool:
    """Whether a table is a grid of values, and not the layout of a page or of numbered code."""
    if table.attrs.get("role") == "presentation" or table.css_first("td table, th table, pre"):
        return False
    if table.css_first("th"):
        return True
    cells = table.css("td")
    return len(cells) > len(table.css("tr")) > 1 and all(len(cell.text(strip=True)) < 600 for cell in cells)


def _span(value: str | None) -> int:
    return min(max(int(value), 1), _MAX_SPAN) if value and value.isdecimal() and len(value) < 9 else 1


def _code_block(node: LexborNode) -> list[str]:
    for gutter in node.css(_LINE_NUMBERS):
        if "".join(gutter.text().split()).isdecimal() and gutter.mem_id != node.mem_id:
            gutter.decompose(recursive=False)
    code = _verbatim(node).replace("\xa0", " ").strip("\n").rstrip()
    if not code:
        return []
    parent = node.parent
    holders = (node.css_first("code"), node, parent, parent.parent if parent else None)
    names = " ".join(holder.attrs.sget("class") for holder in holders if holder and holder.is_element_node)
    language = _LANGUAGE.search(names)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return [f"{fence}{language[1] if language else ''}\n{code}\n{fence}"]


def _verbatim(node: LexborNode) -> str:
    """An element's text, with the line breaks that highlighters write as elements."""
    parts = ["\n"]
    for child in node.traverse(include_text=True):
        if child.is_text_node:
            parts.append(child.text_content or "")
        elif child.tag == "br" or (_is_line(child) and not parts[-1].endswith("\n")):
            parts.append("\n")
    return "".join(parts[1:])


def _is_line(node: LexborNode) -> bool:
    return node.tag in ("div", "p", "tr", "li") or (
        node.tag == "span" and "line" in node.attrs.sget("class").split()
    )
