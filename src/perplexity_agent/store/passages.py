"""The full-text index over tabs and messages. It holds our own terms, so it matches as `text.words` does."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from perplexity_agent.core.text.parts import parts
from perplexity_agent.core.text.words import is_unspaced, terms
from perplexity_agent.store.database import Database

_PASSAGE_CHARS = 1000
_MOST_TERMS = 64
# `place` is a passage's rank within its own page or message.
_SEARCH = """
    SELECT title, url, text FROM (
        SELECT p.id, rank, row_number() OVER (PARTITION BY p.url, p.message_id ORDER BY rank) AS place
        FROM passage_terms CROSS JOIN passages AS p ON p.id = passage_terms.rowid
        WHERE passage_terms MATCH ? AND p.space_id = ?
    ) CROSS JOIN passages USING (id)"""


@dataclass(frozen=True)
class Source:
    """Something that can be cited and opened, with as much of its text as is needed."""

    title: str
    url: str
    text: str = ""


Entry = tuple[Source, str]
"""A passage and its terms."""


def entries(sources: Iterable[Source]) -> list[Entry]:
    """Sources, which must have been scrubbed, cut up for `index`."""
    return [
        (Source(source.title, source.url, part), " ".join(terms(f"{source.title}\n{part}")))
        for source in sources
        for part in parts(source.text, _PASSAGE_CHARS)
    ]


def index(
    db: sqlite3.Connection,
    space_id: int,
    passages: Iterable[Entry],
    *,
    tab_id: int | None = None,
    message_id: int | None = None,
) -> None:
    for passage, its_terms in passages:
        row = (space_id, tab_id, message_id, passage.title, passage.url, passage.text)
        added = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        db.execute("INSERT INTO passage_terms (rowid, terms) VALUES (?, ?)", (added.lastrowid, its_terms))


class PassageIndex:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def relevant(self, space_id: int, query: str, limit: int) -> list[Source]:
        """The tabs' best passages for any of the words. Each further one of a page counts for less."""
        choice = "WHERE tab_id IS NOT NULL ORDER BY rank / place, id"
        return await self._find(choice, _expression(query, " OR "), space_id, limit)

    async def recall(self, space_id: int, query: str, limit: int) -> list[Source]:
        """The best passage with all of the words from each page and message. A message has no URL."""
        choice = "WHERE place = 1 ORDER BY rank, id DESC"
        return await self._find(choice, _expression(query, " AND "), space_id, limit)

    async def _find(self, choice: str, expression: str, space_id: int, limit: int) -> list[Source]:
        if not expression:
            return []
        rows = await self._database.query(f"{_SEARCH} {choice} LIMIT ?", (expression, space_id, limit))
        return [Source(*row) for row in rows]


def _expression(query: str, operator: str) -> str:
    """Quoted, so that no word is FTS syntax. A term never holds a quotation mark."""
    wanted = list(dict.fromkeys(terms(query)))[:_MOST_TERMS]
    return operator.join(f'"{term}"' + "*" * (len(term) == 1 and is_unspaced(term)) for term in wanted)
