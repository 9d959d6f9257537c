"""`recall`."""

from pydantic import Field

from perplexity_agent.core.calls import Caller
from perplexity_agent.core.results import Result, Untrusted
from perplexity_agent.core.results.accounts import HistoryEntry
from perplexity_agent.core.shortening import Stage, cutting
from perplexity_agent.service.arguments import Request
from perplexity_agent.service.fields import Text
from perplexity_agent.service.history import History
from perplexity_agent.service.operation import WEB_TEXT, Operation

_MOST = 8


class Recall(Request):
    query: Text = Field(kw_only=False)


class Recalled(Result):
    results: list[HistoryEntry]

    def untrusted(self) -> Untrusted:
        return [(each.url, text) for each in self.results for text in (each.subject, each.passage)]

    def shortening(self) -> list[Stage]:
        return [*super().shortening(), cutting("results")]


async def _recall(given: Recall, history: History, caller: Caller) -> Recalled:
    entries = await history.find(caller.owner, given.query, _MOST)
    nothing = [] if entries else ["No earlier result has all of those words. Try fewer."]
    return Recalled(warnings=nothing, results=[entry.replace(sources=[]) for entry in entries])


RECALL = Operation(
    "recall",
    "Recall earlier results",
    Recall,
    _recall,
    "Find your earlier searches, answers and reports that have all of these keywords, as dated passages; "
    "retrieve reads one by its key. Free." + WEB_TEXT,
    housekeeping=True,
)
