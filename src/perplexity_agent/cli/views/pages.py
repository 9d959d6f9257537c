"""Fetched pages."""

from perplexity_agent.cli.views.screen import Screen, warn
from perplexity_agent.core.results.pages import Pages


def show(screen: Screen, pages: Pages) -> None:
    for page in pages.contents:
        screen.gap()
        if page.title and page.title not in page.text.partition("\n")[0]:
            screen.line((page.title, "heading"))
        screen.line((page.final_url, "accent"), wrap=False)
        screen.gap()
        screen.markdown(page.text)
        for warning in page.warnings:
            warn(f"{page.url}: {warning}")
    for error in pages.errors:
        warn(f"{error.url} could not be read. {error.message}")
