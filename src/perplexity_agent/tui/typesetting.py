"""Turns Markdown into lines. Only web links and citations do anything, and nothing in the text is markup."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme
from textual.strip import Strip

from perplexity_agent.core.text.clean import clean
from perplexity_agent.core.text.parts import parts
from perplexity_agent.core.text.urls import is_web

_BLOCK_CHARS = 2500
# HTML would vanish, as in `List<T>`; and a definition such as `[1]: …` would take over a citation.
_PARSER = MarkdownIt("js-default").disable(["reference", "image", "entity"])
_CITATION = re.compile(r"(\[\d{1,3}\])")
_MARKS = {"✓": "good", "✗": "bad", "⚠": "doubt", "? ": "doubt"}
_TONES = {
    "heading": ("h1", "h2", "h3", "h4", "h5", "h6", "table.header"),
    "link": ("link_url",),
    "code": ("code",),
    "quiet": ("block_quote", "hr", "item.bullet", "item.number", "table.border"),
}


@dataclass(frozen=True)
class Block:
    """A stretch of a document that is set on its own."""

    text: str
    tone: str = ""
    """With a tone, the text is plain and in that style. With none, it is Markdown."""
    citations: tuple[str, ...] = ()
    """Where `[1]`, `[2]` and so on lead."""
    spaced: bool = True
    """A blank line follows it."""
    owner: int = 0
    """Tells apart blocks that read the same."""


def blocks_of(text: str, citations: tuple[str, ...] = (), owner: int = 0) -> list[Block]:
    return [Block(part, citations=citations, owner=owner) for part in parts(text, _BLOCK_CHARS)]


def url_of(style: Style | None) -> str | None:
    return style.meta.get("url") if style else None


class Typesetter:
    def __init__(self, width: int, tones: Mapping[str, Style], *, dark: bool) -> None:
        self.width = width
        self._tones = tones
        self._code_theme = "ansi_dark" if dark else "ansi_light"
        styles = {f"markdown.{part}": tones[tone] for tone, names in _TONES.items() for part in names}
        self._console = Console(width=width, theme=Theme(styles), markup=False, emoji=False, highlight=False)

    def lines(self, block: Block) -> list[Strip]:
        content: RenderableType = (
            Text(block.text, self._tones[block.tone]) if block.tone else _Markdown(block, self._code_theme)
        )
        lines = [Strip(map(self._finish, line)) for line in self._console.render_lines(content, pad=False)]
        filled = [at for at, line in enumerate(lines) if line.text.strip()]
        return (lines[filled[0] : filled[-1] + 1] if filled else []) + ([Strip([])] if block.spaced else [])

    def _finish(self, segment: Segment) -> Segment:
        style = segment.style or Style()
        if url := style.link:  # Opened by us, in a tab: the terminal never gets it.
            style = style.update_link(None) + Style(meta={"url": url})
        elif style.bold:
            tone = next((tone for mark, tone in _MARKS.items() if segment.text.startswith(mark)), None)
            style += self._tones[tone] if tone else None
        return Segment(segment.text, style)


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, Any]] = {}


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 1))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Markdown(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, block: Block, code_theme: str) -> None:
        # The base class would only build and run a parser of its own, which takes longer than the rest.
        self.code_theme = self.inline_code_theme = code_theme
        self.justify, self.style, self.hyperlinks, self.inline_code_lexer = None, "none", True, None
        self.parsed = _PARSER.parse(block.text)
        for token in self.parsed:
            token.children = token.children and list(_inline(token.children, block.citations))


def _inline(tokens: list[Token], citations: tuple[str, ...]) -> Iterator[Token]:
    linked = False
    for token in tokens:
        token.content = clean(token.content)  # An autolink's `%1B` has been decoded.
        if token.type == "link_open":
            if linked := is_web(str(token.attrs["href"])):
                yield token
        elif token.type == "link_close":
            if linked:
                yield token
            linked = False
        elif token.type == "softbreak":
            yield Token("hardbreak", "br", 0)
        elif token.type == "text" and not linked:
            yield from _with_citations(token.content, citations)
        else:
            yield token


def _with_citations(text: str, citations: tuple[str, ...]) -> Iterator[Token]:
    for piece in filter(None, _CITATION.split(text)):
        words = Token("text", "", 0, content=piece)
        if _CITATION.fullmatch(piece) and 1 <= (number := int(piece[1:-1])) <= len(citations):
            yield Token("link_open", "a", 1, attrs={"href": citations[number - 1]})
            yield words
            yield Token("link_close", "a", -1)
        else:
            yield words
