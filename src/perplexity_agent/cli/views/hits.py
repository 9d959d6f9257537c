"""Search results."""

import re

from perplexity_agent.cli.views.notes import show_source
from perplexity_agent.cli.views.screen import Screen
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.jsontext import Json

_SNIPPET_CHARS = 220
_CUT_WORD = re.compile(r" \S{0,20}…$")


def show(screen: Screen, result: Json) -> None:
    hits = result["results"]
    if not hits:
        screen.line("Nothing was found. Reword the query, or loosen the filters.")
    for number, hit in enumerate(hits, 1):
        lead = f"{number:>{len(str(len(hits)))}}. "
        screen.gap()
        show_source(screen, lead, hit)
        if hit.get("snippet"):
            snippet = _CUT_WORD.sub(" …", shorten(hit["snippet"], _SNIPPET_CHARS))
            screen.line(snippet, lead=" " * len(lead))
