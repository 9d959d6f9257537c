"""Searching, opening and closing tabs, and finding things again."""

import re
from urllib.parse import urlsplit

from perplexity_agent.core.errors import NotFound
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.core.text.passages import best_passage
from perplexity_agent.core.text.words import terms
from perplexity_agent.store.spaces import Body, Source
from perplexity_agent.tui.spaces import assistant
from perplexity_agent.tui.spaces.calls import web_address
from perplexity_agent.tui.spaces.prose import link, without_citations, without_links
from perplexity_agent.tui.spaces.workspace import Turn, UsageError

_SNIPPET_CHARS = 220
_RECALLED = 10
_DECORATION = re.compile(r"^ *(?:#+|[-*>]) |\*\*", re.MULTILINE)


async def search(turn: Turn, query: str) -> None:
    found = await turn.calls.search(query)
    if not found.results:
        await turn.say("The search found nothing. Try fewer or other words.")
        return
    listing = "\n\n".join(
        f"{number}. **{link(result)}**\n   *{escape(_site(result.url))}*\n   {_snippet(result, query)}"
        for number, result in enumerate(found.results, 1)
    )
    await turn.put_tab("search", f"search:{query}", query, Body(listing, found.results, found.flags))
    await assistant.answer(turn, query, found.results)


async def open_page(turn: Turn, target: str) -> None:
    """A URL is fetched afresh. A number goes to its tab, if that is open."""
    if not (target.isdecimal() and len(target) < 10):
        await _fetch(turn, target)
        return
    numbered = turn.workspace.numbered
    if not 1 <= int(target) <= len(numbered):
        there_are = f"The last list goes up to {len(numbered)}." if numbered else "Search or ask first."
        raise UsageError(f"There is no result or citation {target}. {there_are}")
    await follow(turn, numbered[int(target) - 1].url)


async def follow(turn: Turn, url: str) -> None:
    if tab := await turn.records.tabs.find(turn.space.id, url):
        await turn.workspace.show(tab)
    elif url.startswith(("search:", "report:", "plan:", "translation:")):
        raise NotFound("That tab has been closed. Run its command again.")
    else:
        await _fetch(turn, url)


async def close(turn: Turn, which: str) -> None:
    if which.lower() not in ("", "all"):
        raise UsageError("It closes the current tab, or all of them.")
    for tab in await turn.all_tabs() if which else [(await turn.reading())[0]]:
        await turn.records.tabs.close(tab)


async def recall(turn: Turn, words: str) -> None:
    if not terms(words):
        raise UsageError("Give a word that is not among the very commonest.")
    found = await turn.records.passages.recall(turn.space.id, words, _RECALLED)
    pages = [each for each in found if each.url]
    entries = [
        f"[{number}] **{link(page)}**\n{_snippet(page, words)}" for number, page in enumerate(pages, 1)
    ]
    entries += [f"**{each.title}:** {_snippet(each, words)}" for each in found if not each.url]
    heading = f"Found in {counted(len(pages), 'page')} and {counted(len(found) - len(pages), 'message')}."
    nothing = "Nothing in this Space has all of those words."
    await turn.say("\n\n".join([heading, *entries]) if found else nothing, sources=pages)


async def _fetch(turn: Turn, url: str) -> None:
    page, body = await turn.calls.fetch(web_address(url))
    await turn.put_tab("page", page.url, page.title, body)


def _snippet(source: Source, query: str) -> str:
    # A number in brackets belongs to another list than the one that this snippet goes into.
    text = _DECORATION.sub("", without_citations(without_links(source.text)))
    return escape(best_passage(text, query, _SNIPPET_CHARS))


def _site(url: str) -> str:
    try:
        return (urlsplit(url).hostname or url).removeprefix("www.")
    except ValueError:
        return url
