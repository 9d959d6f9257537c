"""Sorts tabs into named groups. The model proposes; code sees to it that each tab is in exactly one."""

from collections import Counter
from collections.abc import Sequence

from perplexity_agent.core.text.clean import clean, shorten
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.jsontext import Json, string
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.tui.spaces import prompts
from perplexity_agent.tui.spaces.turn import Turn

REST = "Other"
_OPENING_CHARS = 300
_NAME_CHARS = 30


async def group(turn: Turn, _: str) -> None:
    tabs = await turn.all_tabs()
    listed = [
        {"id": number, "title": tab.title, "text": (await turn.records.tabs.body(tab)).text[:_OPENING_CHARS]}
        for number, tab in enumerate(tabs, 1)
    ]
    proposed = (await turn.calls.write(prompts.GROUPS, {"untrusted_tabs": listed})).listed("groups")
    names = assign(len(tabs), proposed)
    await turn.records.tabs.regroup({tab.id: name for tab, name in zip(tabs, names, strict=True)})
    lines = [f"- **{escape(name)}**: {counted(count, 'tab')}" for name, count in Counter(names).items()]
    excuse = [] if proposed else ["The model proposed no groups. Try again.\n"]
    await turn.say("\n".join([*excuse, *lines]))


def assign(count: int, proposed: Sequence[Json]) -> list[str]:
    """The group of each of the tabs 1 to `count`: the first that names it, or else `REST`."""
    spellings = {REST.casefold(): REST}
    chosen: dict[str, str] = {}
    for each in proposed:
        name = shorten(clean(string(each, "name")), _NAME_CHARS)
        if name and isinstance(each.get("tabs"), list):
            for number in each["tabs"]:
                chosen.setdefault(str(number), spellings.setdefault(name.casefold(), name))
    return [chosen.get(str(number), REST) for number in range(1, count + 1)]
