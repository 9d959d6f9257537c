"""A Space as Markdown: one message for the screen, or everything for a file."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from perplexity_agent.core.errors import InvalidArguments
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.core.text.urls import is_web
from perplexity_agent.store.spaces import Body, Message, Source, Tab
from perplexity_agent.tui.spaces.prose import link
from perplexity_agent.tui.spaces.workspace import Turn, UsageError

_FORCE = "--force"


def as_markdown(message: Message) -> str:
    """A reply, followed by the sources that it cites and its warnings."""
    cited = [f"[{number}] {link(message.sources[number - 1])}" for number in message.facts.get("cited", ())]
    warnings = [f"**⚠** {escape(warning)}" for warning in message.facts.get("warnings", ())]
    return "\n\n".join(filter(None, [message.text, "  \n".join(cited), *warnings]))


async def export(turn: Turn, arguments: str) -> None:
    name = arguments.removeprefix(_FORCE).removesuffix(_FORCE)
    force, name = name != arguments, name.strip().strip("\"'")
    if not name:
        raise UsageError("Name a file.")
    tabs = [(tab, await turn.records.tabs.body(tab)) for tab in await turn.records.tabs.of(turn.space.id)]
    messages = await turn.records.messages.latest(turn.space.id)
    text = "\n\n".join(_document(turn.space.name, tabs, messages)) + "\n"
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (`Path`'s own raises for an unknown user)
    try:
        await asyncio.to_thread(_write, path, text, force)
    except FileExistsError:
        raise InvalidArguments(
            f"{name} exists, and was left as it is. /export {_FORCE} {name} replaces it."
        ) from None
    except OSError as error:
        raise InvalidArguments(f"{name} cannot be written ({error.strerror}). Name another file.") from None
    await turn.say(f"Exported {counted(len(tabs), 'tab')} and the conversation to {escape(name)}.")


def _write(path: Path, text: str, force: bool) -> None:
    with open(path, "w" if force else "x", encoding="utf-8", opener=_private) as file:
        file.write(text)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _document(name: str, tabs: Sequence[tuple[Tab, Body]], messages: Sequence[Message]) -> Iterator[str]:
    yield f"# {escape(name)}"
    yield "## Conversation"
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        answered = following is not None and following.role == "assistant"
        if message.role == "user" or (message.role == "command" and answered):
            yield f"### {escape(message.text)}"
        elif message.role in ("assistant", "alert"):
            yield as_markdown(message)
    if pages := [tab for tab, _ in tabs if is_web(tab.url)]:
        yield "## Pages"
        yield "\n".join(
            f"- {link(Source(tab.title, tab.url))}" + (f" ({escape(tab.group)})" if tab.group else "")
            for tab in pages
        )
    for tab, body in tabs:
        if tab.kind != "page":
            yield f"## {tab.kind.capitalize()}: {escape(tab.title)}"
            yield body.text.replace("\n## ", "\n### ")
