"""Plans: searches that the user runs one at a time. The planner sees no page, so none can steer a search."""

from perplexity_agent.core.errors import InvalidArguments, UpstreamError
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.jsontext import Json, string
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.store.spaces import Body
from perplexity_agent.tui.spaces import browsing, prompts
from perplexity_agent.tui.spaces.turn import Turn, UsageError

_MOST_STEPS = 10
_STEP_CHARS = 300


async def plan(turn: Turn, goal: str) -> None:
    proposed = (await turn.calls.write(prompts.PLAN, {"goal": goal})).listed("steps")
    steps = [
        {name: shorten(string(step, name), _STEP_CHARS) for name in ("search", "purpose")}
        for step in proposed[:_MOST_STEPS]
        if string(step, "search").strip()
    ]
    if not steps:
        raise UpstreamError("The model's reply held no steps. Try again, or reword the goal.")
    await turn.put_tab("plan", f"plan:{goal}", goal, _body(steps))
    await turn.say(f"Planned {counted(len(steps), 'step')}. `/step` runs the next one, and `/step N` any.")


async def step(turn: Turn, which: str) -> None:
    """Run a step of the plan that was looked at last."""
    plans = [tab for tab in await turn.records.tabs.of(turn.space.id) if tab.kind == "plan"]
    if not plans:
        raise InvalidArguments("No plan is open. Make one with /plan GOAL.")
    tab = max(plans, key=lambda tab: tab.visit)
    steps = (await turn.records.tabs.body(tab)).state["steps"]
    numbers = {str(number): each for number, each in enumerate(steps, 1)}
    which = which or next((number for number, each in numbers.items() if not each.get("done")), "")
    if not which:
        raise InvalidArguments("Every step has been run. /summary draws them together; /step N repeats one.")
    if which not in numbers:
        raise UsageError(f"The plan has {counted(len(steps), 'step')}.")
    turn.stage = f"step {which} of {len(steps)}"
    await browsing.search(turn, numbers[which]["search"])
    # Read again, since another step may have finished or the plan been closed meanwhile.
    steps = (await turn.records.tabs.body(tab)).state.get("steps", [])
    if numbers[which] in steps:
        steps[steps.index(numbers[which])]["done"] = True
        await turn.put_tab("plan", tab.url, tab.title, _body(steps), show=False)


def _body(steps: list[Json]) -> Body:
    entries = (
        f"{number}. **{'✓ ' if 'done' in each else ''}{escape(each['search'])}**\n"
        f"   {escape(each['purpose'])}"
        for number, each in enumerate(steps, 1)
    )
    return Body("\n\n".join(entries), state={"steps": steps})
