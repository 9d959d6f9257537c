"""Fetched pages."""

from perplexity_agent.cli.views.screen import Screen, warn
from perplexity_agent.core.results.pages import Pages


def show(screen: Screen, pages: Pages) -> None:
    for page in pages.contents:
        screen.gap()
        if page.title and page.title not in page.text.partition("\n")[0]:
            screen.line((page.title, "heading"))
        screen.line((page.final_url, "accent"), wrap=False)
        if byline := ", ".join(filter(None, [page.author, page.published])):
            screen.line((byline, "quiet"))
        screen.gap()
        screen.markdown(page.text)
        for warning in page.warnings:
            warn(f"{page.url}: {warning}")
        if page.next_offset:
            warn(
                f"{page.url}: this ends at character {page.next_offset:,} of {page.total_chars:,}. "
                f"Read on with --offset {page.next_offset}, or see --view outline."
            )
    for error in pages.errors:
        warn(f"{error.url} could not be read. {error.message}")
