"""The list of operations, and which of them are on offer."""

from collections.abc import Iterable

from perplexity_agent.core.results import Result
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.service.arguments import suggestion
from perplexity_agent.service.operation import AnyOperation
from perplexity_agent.service.operations import ask, fetch, housekeeping, research, responses, search, verify

_LIST: list[AnyOperation] = [
    search.SEARCH,
    ask.ASK,
    ask.CHAT,
    research.RESEARCH,
    verify.VERIFY,
    fetch.FETCH,
    search.SEARCH_PEOPLE,
    responses.SEARCH_FINANCE,
    responses.CREATE,
    responses.RETRIEVE,
    responses.CALL_FUNCTION,
    housekeeping.RECALL,
    housekeeping.RETRIEVE,
    housekeeping.JOB_WAIT,
    housekeeping.JOB_CANCEL,
    housekeeping.METRICS,
]
TOOLS = {operation.name: operation for operation in _LIST}
# Without these, a large or slow result of any other tool could not be collected.
COMPANIONS = {housekeeping.RETRIEVE.name, housekeeping.JOB_WAIT.name, housekeeping.JOB_CANCEL.name}
OFFICIAL = dict.fromkeys(
    ("perplexity_ask", "perplexity_reason", "perplexity_research"), responses.CREATE.name
)
"""The operation behind each tool that only `PERPLEXITY_COMPAT=official` lists."""


def chosen(allowlist: Iterable[str] | None) -> frozenset[str]:
    """The tools that an allowlist leaves. Raises `ValueError` for a name that is no tool's."""
    names = set(TOOLS if allowlist is None else allowlist)
    if unknown := sorted(names - TOOLS.keys()):
        raise ValueError(no_such_tool(unknown[0], TOOLS))
    return frozenset(names | COMPANIONS)


def no_such_tool(name: str, among: Iterable[str]) -> str:
    advice = suggestion(name, sorted(among))
    return f"{name[:100]!r} is not a tool on offer. {advice[0].upper()}{advice[1:]}"


def parse(tool: str, stored: Json) -> Result:
    """A result from the JSON that a job or the history has stored."""
    return TOOLS[tool].result.from_json(stored)
