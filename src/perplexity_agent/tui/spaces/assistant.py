"""Chat, questions on a page and summaries: cited answers from a model that has no tools."""

import asyncio
from collections.abc import Sequence
from itertools import pairwise

from perplexity_agent.core.errors import Error
from perplexity_agent.core.text.jsontext import Json, present
from perplexity_agent.core.text.urls import canonical
from perplexity_agent.perplexity.responses import Hit
from perplexity_agent.service.citations import renumber
from perplexity_agent.store.spaces import Message, Source
from perplexity_agent.tui.spaces import context, prompts
from perplexity_agent.tui.spaces.prompts import Prompt
from perplexity_agent.tui.spaces.turn import Turn

_PASSAGES = 30
_TURNS = 60
_PAGE_CHARS = 48_000
_GLIMPSE_CHARS = 4000
_LEAST_CHARS = 600
_ALL_TABS_CHARS = 80_000


async def chat(turn: Turn, question: str) -> None:
    earlier = await _earlier(turn)
    query = context.query(question, earlier)
    passages = await turn.records.passages.relevant(turn.space.id, query, _PASSAGES)
    if turn.tab and not context.subject(question):
        passages += await _overviews(turn, _PAGE_CHARS // 2)
    elif turn.tab and turn.tab.kind != "search":
        tab, body = await turn.reading()
        passages.insert(0, Source(tab.title, tab.url, context.overview(body.text, _GLIMPSE_CHARS)))
    warnings = []
    if context.needs_web(question, passages):
        try:
            found = await turn.calls.search(query)
            passages += found.results
            warnings = [
                _suspect(url) for url in dict.fromkeys(flag.get("url") for flag in found.flags) if url
            ]
        except Error as error:
            if not passages:
                raise
            warnings = [f"The web search failed, so only the tabs were used. {error.message}"]
    await answer(turn, question, context.merged(passages), earlier, warnings)


async def ask(turn: Turn, question: str) -> None:
    tab, body = await turn.reading()
    earlier = await _earlier(turn)
    text = await asyncio.to_thread(context.excerpt, body.text, question, _PAGE_CHARS)
    await answer(turn, question, [Source(tab.title, tab.url, text)], earlier)


async def summarise_tab(turn: Turn, _: str) -> None:
    tab, body = await turn.reading()
    source = Source(tab.title, tab.url, context.overview(body.text, _PAGE_CHARS))
    await _reply(turn, prompts.SUMMARY, {}, [source])


async def summarise_all(turn: Turn, _: str) -> None:
    await _reply(turn, prompts.SUMMARY, {}, await _overviews(turn, _ALL_TABS_CHARS))


async def answer(
    turn: Turn,
    question: str,
    sources: Sequence[Source],
    earlier: Sequence[Message] = (),
    warnings: Sequence[str] = (),
) -> None:
    numbers = {canonical(source.url): number for number, source in enumerate(sources, 1)}
    data = present(
        question=question,
        conversation=context.conversation(earlier) or None,
        reading=numbers.get(canonical(turn.tab.url)) if turn.tab else None,
    )
    await _reply(turn, prompts.ANSWER, data, sources, warnings)


async def _reply(
    turn: Turn, prompt: Prompt, data: Json, sources: Sequence[Source], warnings: Sequence[str] = ()
) -> None:
    turn.sources = sources
    written = await turn.calls.write(prompt, {**data, "untrusted_sources": context.as_data(sources)})
    # The numbers stay as they were streamed, so that a search's answer and its results agree.
    hits = [Hit(url=str(number), id=number) for number in range(1, len(sources) + 1)]
    cited = renumber(written.text, hits)
    warnings = [*warnings, *written.warnings]
    if cited.unmatched:
        warnings.append(f"The answer cites {', '.join(dict.fromkeys(cited.unmatched))}, which is no source.")
    facts = {"cited": sorted(int(hit.url) for hit in cited.sources), "warnings": warnings}
    await turn.say(written.text, "assistant", sources, facts)


async def _earlier(turn: Turn) -> list[Message]:
    """The questions and answers before this one. A command counts where it was answered."""
    messages = await turn.records.messages.latest(turn.space.id, _TURNS, ("user", "command", "assistant"))
    return [
        message
        for message, following in pairwise(messages)
        if message.role != "command" or following.role == "assistant"
    ]


async def _overviews(turn: Turn, room: int) -> list[Source]:
    tabs = await turn.all_tabs()
    share, sources = max(room // len(tabs), _LEAST_CHARS), []
    for tab in tabs:
        body = await turn.records.tabs.body(tab)
        sources.append(
            Source(tab.title, tab.url, await asyncio.to_thread(context.overview, body.text, share))
        )
    return sources


def _suspect(url: str) -> str:
    return f"A search result may hold instructions aimed at an AI: {url}"
