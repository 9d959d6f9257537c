"""The one road of every call: validate → admit → run → clean → fit → audit."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from perplexity_agent.core.calls import ORIGIN, Caller, Origin, Sink
from perplexity_agent.core.errors import (
    Blocked,
    Error,
    InvalidArguments,
    RateLimited,
    StorageError,
    TooLarge,
    unexpected,
)
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.jsontext import Json, digest, dumps, member, strings
from perplexity_agent.core.threads import sized
from perplexity_agent.jobs import Job, Order
from perplexity_agent.service import catalog
from perplexity_agent.service.agent import REGISTERED_FUNCTION_CALL
from perplexity_agent.service.arguments import Arguments
from perplexity_agent.service.audit import Audit
from perplexity_agent.service.fitting import fit
from perplexity_agent.service.limits import RateLimit
from perplexity_agent.service.outgoing import SafeSink, arranged, make_safe, with_warnings
from perplexity_agent.service.responses import authorize
from perplexity_agent.service.tool import Call, Services, Tool

MAX_ARGUMENT_CHARS = 15 * 1024 * 1024
_TURN_PATIENCE_S = 5
_HOUSEKEEPING_PER_MINUTE, _HOUSEKEEPING_BURST = 6000, 600


@dataclass(frozen=True)
class Result:
    value: Json
    text: str
    """`value` as compact JSON."""
    failed: bool

    def unwrap(self) -> Json:
        """The value; or the failure, raised."""
        if self.failed:
            raise Error.from_json(self.value["error"])
        return self.value


class Pipeline:
    def __init__(self, services: Services, audit: Audit, *, simulated: bool = False) -> None:
        settings, clock = services.settings, services.clock
        self._services = services
        self._audit = audit
        self._label = {"simulated": True} if simulated else {}
        self._enabled = catalog.chosen(settings.tools) - (
            set() if services.functions else {REGISTERED_FUNCTION_CALL.name}
        )
        self._offered = cache(lambda allowlist: self._enabled & catalog.chosen(allowlist))
        self._network_limit = RateLimit(
            settings.rate_per_minute, settings.rate_burst, clock, ", or raise PERPLEXITY_RATE_PER_MINUTE"
        )
        self._housekeeping_limit = RateLimit(_HOUSEKEEPING_PER_MINUTE, _HOUSEKEEPING_BURST, clock)
        self._running: Counter[str] = Counter()

    def offered(self, caller: Caller) -> frozenset[str]:
        return self._offered(
            None if caller.tools is None else frozenset(caller.tools).intersection(catalog.TOOLS)
        )

    async def call(self, name: str, arguments: Any, caller: Caller, sink: Sink | None = None) -> Result:
        """Make a call. Every failure comes back as a result; only cancellation is raised."""
        services = self._services
        origin = ORIGIN.set(Origin(os.urandom(8).hex(), caller.owner))
        started, outcome, refused, facts = services.clock.monotonic(), "cancelled", True, {}
        self._running[caller.owner] += 1
        try:
            try:
                tool, given = self._validate(name, arguments, caller)
                await self._admit(tool, given, caller)
                refused = False
                value, outcome = await self._run(tool, given, caller, sink), "ok"
            except Exception as caught:
                error = caught if isinstance(caught, Error) else unexpected(caught)
                value, outcome = services.scrubber.json({"error": error.to_json()}), error.code
                refused |= outcome in ("not_found", "blocked", "budget_exceeded")
            result = Result(*await self._fit(arranged(value | self._label), caller), failed=outcome != "ok")
            facts = {
                "cost_usd": member(value, "usage", "cost", "total_cost"),
                "result_sha256": digest(result.text),
            }
            return result
        finally:
            self._running[caller.owner] -= 1
            seconds = services.clock.monotonic() - started
            if name in catalog.TOOLS:
                services.metrics.count_call(caller.owner, name, outcome, seconds)
            self._audit.call(caller, name, arguments, outcome, seconds, refused=refused, **facts)
            ORIGIN.reset(origin)

    async def run_job(self, job: Job) -> Json:
        """Do a paid call's work, afresh or after a restart. Its result is safe before it is stored."""
        tool = catalog.TOOLS[job.record.tool]
        call = Call(self._services, job.caller, job.emit, self.offered(job.caller), job)
        result = await tool.run(call, tool.arguments.parse(job.arguments))
        safe = await self._make_safe(tool, with_warnings(result, job.warnings))
        if tool.cached:
            self._services.finance_cache.put(job.record.fingerprint, safe)
        return safe

    def _validate(self, name: str, arguments: Any, caller: Caller) -> tuple[Tool[Any], Arguments]:
        if name not in self.offered(caller):
            problem = Blocked if name in catalog.TOOLS else InvalidArguments
            raise problem(catalog.no_such_tool(self._services.scrubber.text(name), self.offered(caller)))
        tool = catalog.TOOLS[name]
        self._screen(arguments)
        given = tool.arguments.parse({} if arguments is None else arguments)
        if given.as_json != arguments:  # Decoding JSON text may have brought more to light.
            self._screen(given.as_json)
        return tool, given

    def _screen(self, arguments: Any) -> None:
        try:
            texts = list(strings(arguments))
        except ValueError as error:
            raise InvalidArguments(f"The arguments are {error}. Flatten them.") from None
        if sum(map(len, texts)) > MAX_ARGUMENT_CHARS:
            raise TooLarge(f"The arguments hold over {MAX_ARGUMENT_CHARS:,} characters. Send less.")
        if any(map(self._services.scrubber.holds_secret, texts)):
            raise InvalidArguments(
                "An argument holds one of this server's secrets, so nothing was sent. Remove it."
            )

    async def _admit(self, tool: Tool[Any], given: Arguments, caller: Caller) -> None:
        services = self._services
        unattended = (
            0 if tool.housekeeping else sum(not job.listeners for job in services.desk.running(caller.owner))
        )
        if self._running[caller.owner] + unattended > services.settings.max_calls_per_owner:
            raise RateLimited(
                "Too many of your calls and jobs are running. Wait for some, or raise "
                "PERPLEXITY_MAX_CALLS_PER_OWNER.",
                retry_after_s=1,
            )
        limit = self._housekeeping_limit if tool.housekeeping else self._network_limit
        if wait := limit.take(caller.owner, _TURN_PATIENCE_S):
            await services.clock.sleep(wait)
        for response_id in given.response_ids():
            await authorize(services.responses, caller, response_id)

    async def _run(self, tool: Tool[Any], given: Arguments, caller: Caller, sink: Sink | None) -> Json:
        services = self._services
        safe_sink = SafeSink(sink, services.scrubber) if sink else None
        call = Call(services, caller, safe_sink or _ignore, self.offered(caller))
        if tool.paid(given):
            result = await self._as_job(tool, given, call)
        else:
            result = await self._make_safe(tool, await tool.run(call, given))
        if safe_sink:
            safe_sink.flush()
        if member(result, "usage", "cost") and (warnings := await services.budget.warnings(caller)):
            return with_warnings(result, services.scrubber.json(warnings))
        return result

    async def _make_safe(self, tool: Tool[Any], result: Json) -> Json:
        work = partial(make_safe, result, self._services.scrubber, scan=tool.scanned)
        return await sized(len(dumps(result)), work)

    async def _as_job(self, tool: Tool[Any], given: Arguments, call: Call) -> Json:
        services, caller = self._services, call.caller
        arguments = given.as_json
        # A job that may read private pages is never shared with a caller who may not.
        fingerprint = digest(dumps([caller.owner, call.may_read_private, tool.name, arguments]))
        if tool.cached and (cached := services.finance_cache.get(fingerprint)):
            return cached
        label = shorten(services.scrubber.text(_subject(arguments)[:400]), 80)
        order = Order(tool.name, arguments, fingerprint, label, tool.quick)
        return await services.desk.call(order, caller, call.sink)

    async def _fit(self, value: Json, caller: Caller) -> tuple[Json, str]:
        text, limit = dumps(value), self._services.settings.max_tool_output_chars
        if caller.person or len(text) <= limit:
            return value, text
        handles: Json = {"truncated": True}
        try:
            handles["retrieve_key"] = await self._services.offloads.put(caller.owner, value)
        except StorageError as error:
            lost = shorten(self._services.scrubber.text(f"The whole result could not be kept. {error}"), 500)
            handles["warnings"] = [lost, *value.get("warnings", ())[:2]]
        fitted = await sized(len(text), partial(fit, value, limit, handles | self._label))
        return fitted, dumps(fitted)


def _ignore(_: object) -> None:
    pass


def _subject(arguments: Json) -> str:
    """What a call is about: its first argument that is prose."""
    texts = (arguments.get(name) for name in ("question", "query", "input"))
    return next((text for text in texts if isinstance(text, str)), "")
