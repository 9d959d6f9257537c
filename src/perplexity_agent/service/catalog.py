"""The list of tools, and which of them are on offer."""

import difflib
from collections.abc import Iterable
from typing import Any

from perplexity_agent.service import agent, ask, fetch, housekeeping, research, search
from perplexity_agent.service.tool import Tool

_LIST: list[Tool[Any]] = [
    search.PERPLEXITY_SEARCH,
    ask.SONAR_ASK,
    ask.ASK_PERPLEXITY,
    research.DEEP_RESEARCH,
    research.VERIFY_CLAIMS,
    fetch.FETCH_URL,
    search.PEOPLE_SEARCH,
    agent.FINANCE_SEARCH,
    agent.RESPONSES_CREATE,
    agent.RESPONSES_RETRIEVE,
    agent.REGISTERED_FUNCTION_CALL,
    housekeeping.RETRIEVE,
    housekeeping.JOB_WAIT,
    housekeeping.JOB_CANCEL,
    housekeeping.SERVER_METRICS,
]
TOOLS = {tool.name: tool for tool in _LIST}
# Without these, a large or slow result of any other tool could not be collected.
_COMPANIONS = {housekeeping.RETRIEVE.name, housekeeping.JOB_WAIT.name, housekeeping.JOB_CANCEL.name}


def chosen(allowlist: Iterable[str] | None) -> frozenset[str]:
    """The tools that an allowlist leaves. Raises `ValueError` for a name that is no tool's."""
    names = set(TOOLS if allowlist is None else allowlist)
    if unknown := sorted(names - TOOLS.keys()):
        raise ValueError(no_such_tool(unknown[0], TOOLS))
    return frozenset(names | _COMPANIONS)


def no_such_tool(name: str, among: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name[:100], list(among), 1, 0)[0]
    return f"{name[:100]!r} is not a tool on offer. Did you mean {nearest}?"
