"""Listing, making, entering and deleting Spaces."""

from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.tui.spaces.turn import Turn, UsageError

DELETE = "--delete"
_NAME_CHARS = 40


async def space(turn: Turn, name: str) -> None:
    name = " ".join(name.split())
    if not name:
        await _list(turn)
    elif name.partition(" ")[0] == DELETE:
        await _delete(turn, name.partition(" ")[2])
    elif name.startswith("-") or len(name) > _NAME_CHARS:
        raise UsageError(f"A name has up to {_NAME_CHARS} characters, and does not start with a dash.")
    else:
        await turn.workspace.enter(name)


async def _list(turn: Turn) -> None:
    lines = []
    for each in await turn.records.spaces.all():
        tabs, monitors = await turn.records.tabs.of(each.id), await turn.records.monitors.of(each.id)
        here = " (here)" if each == turn.space else ""
        contents = f"{counted(len(tabs), 'tab')}, {counted(len(monitors), 'monitor')}"
        lines.append(f"- **{escape(each.name)}**{here}: {contents}")
    await turn.say("\n".join(lines))


async def _delete(turn: Turn, name: str) -> None:
    spaces = await turn.records.spaces.all()
    doomed = next((each for each in spaces if each.name.casefold() == name.casefold()), None)
    if doomed is None:
        raise UsageError("There is no Space of that name; /space lists them.")
    await turn.records.spaces.delete(doomed)
    await turn.workspace.refresh()
    turn.space = turn.workspace.space
    await turn.say(f"Deleted {escape(doomed.name)} with its tabs, history and monitors.")
