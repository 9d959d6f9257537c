"""Fetched pages."""

from perplexity_agent.core.results import Flag, Model, Problem, Result
from perplexity_agent.core.shortening import Stage, cutting


class Page(Model):
    url: str
    final_url: str
    title: str
    content_type: str
    injection_flags: list[Flag]
    warnings: list[str] = []
    text: str
    """Markdown."""


class Pages(Result):
    """The pages that could be read, of which there is at least one, and why the others could not."""

    contents: list[Page]
    errors: list[Problem]

    @property
    def title(self) -> str:
        """The first page's."""
        return self.contents[0].title

    @property
    def text(self) -> str:
        """The first page's."""
        return self.contents[0].text

    def shortening(self) -> list[Stage]:
        return [
            cutting("contents.*.text"),
            *super().shortening(),
            cutting("contents.*.title", floor=60),
            cutting("errors.*.message", floor=200),
        ]
