"""MCP's tasks extension. A task is one of our jobs, under the same id and the same owner rules."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from perplexity_agent.core.calls import Caller
from perplexity_agent.core.errors import Error, NotFound
from perplexity_agent.core.results import Running
from perplexity_agent.core.text.jsontext import Json, member
from perplexity_agent.server.tools import Context, Tools
from perplexity_agent.store.jobs import JobRecord

_EXTENSION = "io.modelcontextprotocol/tasks"
_KEPT_MS = 7 * 24 * 3600 * 1000
_POLL_MS = 2000


class _TaskParams(types.RequestParams):
    task_id: str


def declared(context: Context) -> bool:
    """Whether this request says that its client can follow a task."""
    extensions = member(context.params, "_meta", types.CLIENT_CAPABILITIES_META_KEY, "extensions")
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS and member(extensions, _EXTENSION) is not None


class Tasks:
    def __init__(self, tools: Tools, identify: Callable[[Context], Caller]) -> None:
        self._tools = tools
        self._service = tools.service
        self._identify = identify

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[_EXTENSION] = {}
        for method, handler in (("get", self._get), ("update", self._update), ("cancel", self._cancel)):
            server.add_request_handler(f"tasks/{method}", _TaskParams, handler)

    async def created(self, running: Running, caller: Caller) -> Json:
        """What a call that goes on as a job returns."""
        job = await self._job(running.job_id, caller)
        return {"resultType": "task", **self._task(job, "working", running.progress)}

    async def _get(self, context: Context, params: _TaskParams) -> Json:
        caller = self._caller(context)
        # Through `job_wait`, so that a poll is limited and audited, and takes up a job after a restart.
        reply = await self._service.call("job_wait", {"job_id": params.task_id, "wait_s": 0}, caller)
        job, error = await self._job(params.task_id, caller), reply.error
        if isinstance(reply.result, Running):
            return self._task(job, "working", reply.result.progress)
        if error and job.state in ("running", "done"):  # The poll failed, and not the job.
            return self._task(job, "working", error.message)
        if error and job.state == "cancelled":
            return self._task(job, "cancelled", error.message)
        result = self._tools.result(job.tool, reply).model_dump(by_alias=True, mode="json", exclude_none=True)
        return {**self._task(job, "completed", error.message if error else "finished"), "result": result}

    async def _update(self, context: Context, params: _TaskParams) -> Json:
        """No task of ours asks for input, so whatever is sent is ignored, as the extension advises."""
        await self._job(params.task_id, self._caller(context))
        return {}

    async def _cancel(self, context: Context, params: _TaskParams) -> Json:
        reply = await self._service.call("job_cancel", {"job_id": params.task_id}, self._caller(context))
        if reply.error:
            raise _refusal(reply.error)
        return {}

    def _caller(self, context: Context) -> Caller:
        if not declared(context):
            raise MCPError(
                types.MISSING_REQUIRED_CLIENT_CAPABILITY,
                f"Declare the extension {_EXTENSION}, or use the tools job_wait and job_cancel.",
                {"requiredCapabilities": {"extensions": {_EXTENSION: {}}}},
            )
        return self._identify(context)

    async def _job(self, task_id: str, caller: Caller) -> JobRecord:
        try:
            return await self._service.jobs.find(task_id, caller)
        except Error as error:
            raise _refusal(error) from None

    def _task(self, job: JobRecord, status: str, message: str) -> Json:
        return {
            "taskId": job.id,
            "status": status,
            "statusMessage": message,
            "createdAt": _timestamp(job.created_at),
            "lastUpdatedAt": _timestamp(job.finished_at or self._service.clock.now()),
            "ttlMs": _KEPT_MS,
            "pollIntervalMs": _POLL_MS,
        }


def _refusal(error: Error) -> MCPError:
    unknown = error.code in (NotFound.code, "invalid_arguments")
    return MCPError(types.INVALID_PARAMS if unknown else types.INTERNAL_ERROR, error.message)


def _timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
