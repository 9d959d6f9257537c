"""`retrieve`, `job_wait`, `job_cancel` and `server_metrics`."""

import asyncio
import json
from bisect import bisect_right

from pydantic import Field

from perplexity_agent.core.calls import LOCAL
from perplexity_agent.core.errors import InvalidArguments, StorageError
from perplexity_agent.core.text.jsontext import Json, dumps, string
from perplexity_agent.core.text.passages import select
from perplexity_agent.service.arguments import Arguments
from perplexity_agent.service.fields import Handle, Text
from perplexity_agent.service.tool import Call, Tool

_ENVELOPE_CHARS = 200  # The keys around `content`.
_SEARCHABLE_CHARS = 40


class Retrieve(Arguments):
    key: Handle = Field(description="A result's retrieve_key.")
    offset: int = Field(0, ge=0, description="The last page's next_offset.")
    query: Text | None = Field(None, description="Return the passages that best match this, not a page.")


class JobHandle(Arguments):
    job_id: Handle


class JobWait(JobHandle):
    wait_s: float | None = Field(
        None, ge=0, description="Seconds to wait, up to the server's limit; 0 only looks."
    )


async def _retrieve(call: Call, given: Retrieve) -> Json:
    stored = await call.services.offloads.get(call.caller.owner, given.key)
    if given.offset > len(stored):
        raise InvalidArguments(
            f"offset is past the end: the result has {len(stored)} characters. Start at 0."
        )
    room = call.services.settings.max_tool_output_chars - _ENVELOPE_CHARS
    if given.query:
        passages = await asyncio.to_thread(_passages, stored, given.query, min(room * 3 // 4, 8000))
        content, end = _within(passages, room), len(stored)
    else:
        content = _within(stored[given.offset : given.offset + room], room)
        end = given.offset + len(content)
    return {
        "warnings": []
        if content or not given.query
        else ["Nothing matches the query. Try other words, or none."],
        "key": given.key,
        "offset": given.offset,
        "next_offset": end if end < len(stored) else None,
        "total_chars": len(stored),
        "content": content,
    }


def _within(text: str, room: int) -> str:
    """The longest start of `text` that still fits once it is escaped as a JSON string."""
    return text[: bisect_right(range(len(text) + 1), room, key=lambda size: len(dumps(text[:size]))) - 1]


def _passages(stored: str, query: str, room: int) -> str:
    texts: dict[str, str] = {}

    def gather(value: object, url: str) -> None:
        if isinstance(value, str) and len(value) >= _SEARCHABLE_CHARS and value != url:
            texts.setdefault(value, url)
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                gather(item, string(value, "url") or url)

    gather(json.loads(stored), "")
    # `select` keeps a passage's heading, which is how the reader learns whose it is.
    return select(
        "\n\n".join(f"# {url}\n\n{text}" if url else text for text, url in texts.items()), query, room
    )


async def _wait(call: Call, given: JobWait) -> Json:
    return await call.services.desk.wait(given.job_id, call.caller, call.sink, given.wait_s)


async def _cancel(call: Call, given: JobHandle) -> Json:
    return await call.services.desk.cancel(given.job_id, call.caller)


async def _metrics(call: Call, _: Arguments) -> Json:
    services, caller = call.services, call.caller
    today, warnings = None, []
    try:
        spent = await services.budget.today(caller)
        today = spent.by_all if caller.owner == LOCAL else spent.by_owner
    except StorageError as error:
        warnings.append(error.message)
    limits = [limit for limit in (caller.budget_usd, services.budget.daily_usd) if limit is not None]
    return {
        "warnings": warnings,
        **services.metrics.report(caller.owner),
        "jobs": {"running": len(services.desk.running(caller.owner))},
        "spend": {"today_usd": today, "budget_usd": min(limits, default=None)},
    }


RETRIEVE = Tool(
    "retrieve",
    "Read the whole of a result that came back with truncated: true, a page at a time or by query. "
    "Keys last 24 hours. Instant and free.",
    Retrieve,
    _retrieve,
    housekeeping=True,
    scanned=False,
)
JOB_WAIT = Tool(
    "job_wait",
    "Collect a call that returned a job_id: gives its result, or status running again after about 45 s. "
    "Results are kept 7 days, across restarts. Free.",
    JobWait,
    _wait,
    housekeeping=True,
    scanned=False,
)
JOB_CANCEL = Tool(
    "job_cancel",
    "Stop a running job, at Perplexity too. What it has used so far is still billed.",
    JobHandle,
    _cancel,
    housekeeping=True,
    scanned=False,
    read_only=False,
    destructive=True,
)
SERVER_METRICS = Tool(
    "server_metrics",
    "Today's spend and budget, running jobs, and your call counts and latencies. Instant and free.",
    Arguments,
    _metrics,
    housekeeping=True,
    scanned=False,
)
