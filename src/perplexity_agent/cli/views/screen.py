"""Lays text out: wrapped and coloured on a terminal, and as plain unbroken lines in a pipe."""

import json
import re
from typing import Any

from rich.console import Console
from rich.text import Text

from perplexity_agent.cli import terminal
from perplexity_agent.core.text.clean import clean

Part = str | tuple[str, str]
"""Text, or text and its style."""

_MEASURE = 100  # Longer lines are hard to read, however wide the window.


class Screen:
    def __init__(self, console: Console | None = None) -> None:
        self.console = console or terminal.stdout()
        self.is_terminal = self.console.is_terminal
        self.width = min(self.console.width, _MEASURE)
        self._started = self._gap_due = False

    def gap(self) -> None:
        """A blank line, provided that something comes before it and after it."""
        self._gap_due = self._started

    def heading(self, title: str) -> None:
        self.gap()
        self.line((title, "heading"))

    def line(self, *parts: Part, lead: Part | list[Part] = "", wrap: bool = True) -> None:
        """One paragraph, whose later lines hang beside `lead`. What is to be copied should not `wrap`."""
        text = Text.assemble(*map(_inline, parts))
        margin = Text.assemble(*lead if isinstance(lead, list) else [lead])
        room = max(self.width - margin.cell_len, 10)
        for row in text.wrap(self.console, room) if wrap and self.is_terminal else [text]:
            row = margin + row
            row.rstrip()
            self._print(row, soft_wrap=True)
            margin = Text(" " * margin.cell_len)

    def verbatim(self, text: str) -> None:
        self._begin()
        try:
            # Rich would expand the tabs, and take seconds over a long page.
            print(clean(text).rstrip("\n"), file=self.console.file, flush=True)
        except BrokenPipeError:
            self.console.on_broken_pipe()

    def markdown(self, text: str) -> None:
        if self.is_terminal:
            from perplexity_agent.cli.views.markdown import SafeMarkdown

            self._print(SafeMarkdown(text), width=self.width)
        else:
            self.verbatim(text)

    def json(self, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False, indent=2)
        if self.is_terminal:
            from rich.highlighter import JSONHighlighter

            self._print(JSONHighlighter()(text), soft_wrap=True)
        else:
            self.verbatim(text)

    def _print(self, renderable: object, **layout: Any) -> None:
        self._begin()
        self.console.print(renderable, **layout)

    def _begin(self) -> None:
        if self._gap_due:
            self.console.print()
        self._started, self._gap_due = True, False


def _inline(part: Part) -> tuple[str, str]:
    """Without line breaks, so that a title from the web cannot pose as a line of ours."""
    text, style = (part, "") if isinstance(part, str) else part
    return re.sub(r"[\n\t]\s*", " ", clean(text)), style
