"""Fetched pages."""

from perplexity_agent.cli.views.notes import warn
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.text.jsontext import Json


def show(screen: Screen, result: Json) -> None:
    for page in result["contents"]:
        screen.gap()
        if page.get("title") and page["title"] not in page["text"].partition("\n")[0]:
            screen.line((page["title"], "heading"))
        screen.line((page["final_url"], "accent"), wrap=False)
        screen.gap()
        screen.markdown(page["text"])
        for warning in page.get("warnings", ()):
            warn(f"{page['url']}: {warning}")
    for error in result["errors"]:
        warn(f"{error['url']} could not be read. {error['message']}")
