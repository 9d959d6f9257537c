"""Chooses what a model gets to read: from the tabs, from the conversation, and whether the web is needed."""

import re
from collections.abc import Iterable, Sequence

from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.core.text.parts import parts
from perplexity_agent.core.text.passages import select
from perplexity_agent.core.text.urls import canonical
from perplexity_agent.core.text.words import terms
from perplexity_agent.store.spaces import Message, Source
from perplexity_agent.tui.spaces.prose import without_citations

_GAP = "\n…\n"
_CONVERSATION_CHARS = 16_000
_MESSAGE_CHARS = 4000
_QUERY_CHARS = 1000
# Words that ask for something to be done with the tabs or the last answer, and name no subject.
_INSTRUCTIONS = frozenset(
    terms(
        """tab page article text source open read say tell explain summarise summary compare differ difference
        agree disagree mean main key point short shorter simple simpler more less detail list table make give
        show write rewrite please thanks thank hello hi ok yes think ask answer question earlier last first
        many much"""
    )
)


def overview(text: str, room: int) -> str:
    """The text if it fits; else its opening and passages from all through it."""
    if len(text) <= room:
        return text
    size = min(1000, room // 3)
    pieces, count = parts(text, size), room // size
    chosen = sorted({round(step * (len(pieces) - 1) / (count - 1)) for step in range(count)})
    return _GAP.join(pieces[at] for at in chosen if pieces)


def excerpt(text: str, question: str, room: int) -> str:
    """The text if it fits; else the passages that best match the question, after an overview."""
    if len(text) <= room:
        return text
    matching = select(text, question, room * 3 // 4)
    return _GAP.join(filter(None, [overview(text, room - len(matching)), matching]))


def merged(passages: Iterable[Source]) -> list[Source]:
    """One source for each page, in order of first appearance."""
    pages: dict[str, Source] = {}
    for passage in passages:
        page = pages.setdefault(key := canonical(passage.url), passage)
        if passage.text not in page.text:
            pages[key] = Source(page.title, page.url, page.text + _GAP + passage.text)
    return list(pages.values())


def as_data(sources: Sequence[Source]) -> list[Json]:
    """A report's own citations are left out, or the model would take them for these numbers."""
    return [
        {
            "id": number,
            "title": source.title,
            "url": source.url,
            "text": without_citations(source.text) if source.url.startswith("report:") else source.text,
        }
        for number, source in enumerate(sources, 1)
    ]


def conversation(messages: Sequence[Message]) -> list[Json]:
    """The latest turns that fit, without their citations, whose numbers would now mean other sources."""
    turns: list[Json] = []
    room = _CONVERSATION_CHARS
    for message in reversed(messages):
        answered = message.role == "assistant"
        text = (without_citations(message.text) if answered else message.text)[:_MESSAGE_CHARS]
        if (room := room - len(text)) < 0:
            break
        turns.append({"role": "assistant" if answered else "user", "text": text})
    return turns[::-1]


def subject(question: str) -> set[str]:
    return set(terms(question)) - _INSTRUCTIONS


def query(question: str, earlier: Sequence[Message]) -> str:
    """What to look for. A brief follow-up borrows the question before it; only the user's words are used."""
    asked = [message.text for message in earlier if message.role == "user"]
    words = f"{asked[-1][: _QUERY_CHARS // 2]} {question}" if asked and _follows_up(question) else question
    return words[:_QUERY_CHARS]


def needs_web(question: str, sources: Sequence[Source]) -> bool:
    """Whether a third or more of what the question is about is missing from the sources."""
    wanted = subject(question)
    known = {term for source in sources for term in terms(f"{source.title}\n{source.text}")}
    return bool(wanted) and len(wanted - known) * 3 >= len(wanted)


def _follows_up(question: str) -> bool:
    refers_back = re.search(
        r"\b(?:it|its|they|them|their|that|those|he|she|there)\b|^and\b", question.lower()
    )
    return len(subject(question)) <= (3 if refers_back else 1)
