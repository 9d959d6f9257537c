"""What a monitor has to say after a check: as Markdown for a person, and as facts for a program."""

from dataclasses import dataclass

from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.store.monitors import Monitor
from perplexity_agent.store.spaces import Source
from perplexity_agent.tui.spaces.changes import Change
from perplexity_agent.tui.spaces.prose import fenced, link

_SHOWN_LINES = 12
_KEPT_LINES = 200


@dataclass(frozen=True)
class Alert:
    text: str
    sources: list[Source]
    facts: Json


def describe(before: Monitor, after: Monitor, change: Change | None) -> Alert | None:
    """None if there is no news. Trouble is news when it starts and when it ends."""
    if change is None:
        if after.state == before.state:
            return None
        summary = "is paused at the budget" if after.state == "paused" else "failed, and will try again"
        return _alert(after, after.state, summary, escape(after.problem), error=after.problem)
    if after.state != "changed":
        return _alert(after, "recovered", "works again", "") if before.problem else None
    if change.results:
        listing = "\n".join(f"[{number}] {link(each)}" for number, each in enumerate(change.results, 1))
        results = [{"title": each.title, "url": each.url} for each in change.results]
        summary = f"found {counted(len(results), 'new result')}"
        return _alert(after, "changed", summary, listing, change.results, results=results)
    diff = fenced("\n".join([*_marked("-", change.removed), *_marked("+", change.added)]), "diff")
    removed, added = change.removed[:_KEPT_LINES], change.added[:_KEPT_LINES]
    return _alert(after, "changed", "saw the page change", diff, removed=removed, added=added)


def _alert(
    monitor: Monitor,
    event: str,
    summary: str,
    detail: str,
    sources: list[Source] | None = None,
    **found: object,
) -> Alert:
    headline = f"Monitor {monitor.id} {summary}"
    target = link(Source("", monitor.target)) if monitor.kind == "fetch" else escape(monitor.target)
    facts = {"monitor": monitor.id, "kind": monitor.kind, "target": monitor.target, "event": event}
    text = f"**{headline}:** {target}\n\n{detail}".rstrip()
    return Alert(text, sources or [], {**facts, "headline": headline, **found})


def _marked(sign: str, sentences: list[str]) -> list[str]:
    more = len(sentences) - _SHOWN_LINES
    return [f"{sign} {each}" for each in sentences[:_SHOWN_LINES]] + (
        [f"  … and {more:,} more"] if more > 0 else []
    )
