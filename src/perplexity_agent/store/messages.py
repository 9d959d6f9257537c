"""A Space's history: what was typed, what was answered, and its monitors' alerts."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from perplexity_agent.core.text.jsontext import Json, dumps, loads
from perplexity_agent.store import passages
from perplexity_agent.store.database import Database
from perplexity_agent.store.passages import Source

Role = Literal["user", "command", "assistant", "note", "error", "alert"]

_RECALLED_AS = {"user": "You", "assistant": "Assistant", "alert": "Monitor"}
_NO_LIMIT = -1


@dataclass(frozen=True)
class Message:
    id: int
    space_id: int
    role: Role
    created_at: float
    text: str
    """Plain for `user`, `command` and `error`; else Markdown, in which `[n]` is `sources[n - 1]`."""
    sources: list[Source]
    facts: Json
    """An answer's `cited` numbers and `warnings`; what an alert found."""


class MessageTable:
    def __init__(self, database: Database, most: int | None) -> None:
        self._database = database
        self._most = most

    async def add(
        self, space_id: int, role: Role, text: str, sources: Sequence[Source] = (), facts: Json | None = None
    ) -> Message:
        text = self._database.scrubber.text(text)
        details = {"sources": [[each.title, each.url] for each in sources], "facts": facts or {}}
        row = (space_id, role, self._database.clock.now(), text, self._database.encode(details))
        async with self._database.transaction() as db:
            added = db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?) RETURNING *", row)
            message = _message(added.fetchall()[0])
            if role in _RECALLED_AS:
                entries = passages.entries([Source("", "", text)])
                named = [(Source(_RECALLED_AS[role], "", each.text), terms) for each, terms in entries]
                passages.index(db, space_id, named, message_id=message.id)
            if self._most:
                db.execute(
                    """DELETE FROM messages WHERE id IN
                       (SELECT id FROM messages WHERE space_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)""",
                    (space_id, self._most),
                )
        return message

    async def latest(
        self, space_id: int, limit: int = _NO_LIMIT, roles: Sequence[Role] = ()
    ) -> list[Message]:
        """The newest messages, oldest first."""
        rows = await self._database.query(
            """SELECT * FROM messages WHERE space_id = ? AND (? OR role IN (SELECT value FROM json_each(?)))
               ORDER BY id DESC LIMIT ?""",
            (space_id, not roles, dumps(roles), limit),
        )
        return [_message(row) for row in reversed(rows)]

    async def last_id(self) -> int:
        """Of any Space."""
        return int((await self._database.query("SELECT ifnull(max(id), 0) FROM messages"))[0][0])

    async def alerts_after(self, message_id: int) -> list[Message]:
        """Of any Space."""
        rows = await self._database.query(
            "SELECT * FROM messages WHERE role = 'alert' AND id > ? ORDER BY id", (message_id,)
        )
        return [_message(row) for row in rows]


def _message(row: sqlite3.Row) -> Message:
    details = loads(row["details"])
    sources = [Source(*each) for each in details["sources"]]
    return Message(
        row["id"], row["space_id"], row["role"], row["created_at"], row["text"], sources, details["facts"]
    )
