"""Sees one Agent run through: starts it, relays its events, and follows it in the background."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from perplexity_agent.core.calls import Delta
from perplexity_agent.core.clock import Clock
from perplexity_agent.core.errors import Error, Interrupted, InvalidArguments, NotFound, TooLarge
from perplexity_agent.core.text.jsontext import Json, string
from perplexity_agent.jobs.job import Job
from perplexity_agent.jobs.purchase import Purchase
from perplexity_agent.perplexity.client import Api
from perplexity_agent.perplexity.requests import AgentRequest
from perplexity_agent.perplexity.responses import RUN_ID, Run
from perplexity_agent.store.responses import Responses

log = logging.getLogger(__name__)

OnQueued = Callable[[Run], Awaitable[None]]

_FIRST_POLL_S, _SLOWEST_POLL_S = 0.5, 5
_MISSES = 5  # After so many in a row, a run that is unknown or too large will stay that way.
_ID_WAIT_S = 5
_SALVAGE_S = 20
_CANCEL_ATTEMPTS = 360
# Our own words only: progress is shown to models, and upstream's would be text from the web.
_ACTIVITIES = {
    "response.reasoning.search_queries": "searching the web",
    "response.reasoning.search_results": "reading the results",
    "response.reasoning.fetch_url_queries": "fetching pages",
    "response.output_text.delta": "writing the answer",
}


class RunFollower:
    def __init__(
        self,
        request: AgentRequest,
        purchase: Purchase,
        job: Job,
        api: Api,
        responses: Responses,
        clock: Clock,
        *,
        narrate: bool,
        on_queued: OnQueued | None,
    ) -> None:
        self.events: list[Json] = []
        self._request = request
        self._purchase = purchase
        self._job = job
        self._api = api
        self._responses = responses
        self._clock = clock
        self._narrate = narrate
        self._on_queued = on_queued
        self._named = asyncio.Event()
        self._answered = False
        self._last_event: int | None = None

    @property
    def _run_id(self) -> str:
        return string(self._purchase.saved, "run_id")

    async def finish(self) -> Run:
        if self._purchase.charges:
            return await self._recover()
        try:
            run = await (self._create_in_background() if self._request.in_background else self._create())
        except Error:
            if not (self._request.in_background and self._run_id):
                # A foreground run ends with its connection, so it is worth a look only if all but done.
                if self._answered and (salvaged := await self._salvage()):
                    return salvaged
                raise
        else:
            if run.finished:
                return run
        return await self._follow()

    async def _create(self) -> Run:
        run = await self._api.create(self._request, self._on_event, self._purchase)
        await self._name(run.body)
        return run

    async def _create_in_background(self) -> Run:
        creating = asyncio.create_task(self._create())
        try:
            return await asyncio.shield(creating)
        except asyncio.CancelledError:
            # Hanging up would not stop this run, and without its id nothing else could.
            if self._job.stopped_by and self._purchase.charges:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._named.wait(), _ID_WAIT_S)
            creating.cancel()
            await asyncio.gather(creating, return_exceptions=True)
            raise

    async def _recover(self) -> Run:
        """Take up a run that an earlier process sent."""
        if self._run_id and self._request.in_background:
            return await self._follow()
        if self._run_id and (run := await self._salvage()):
            return run
        raise Interrupted(
            "The server stopped while this run was in flight, and it cannot be resumed. It may have been "
            "billed, so it was not bought again: repeat the call to start a new one."
        )

    async def _salvage(self) -> Run | None:
        """A foreground run that got to its end without us, or soon does, held by another process."""
        with suppress(Error):
            for _ in range(_SALVAGE_S):
                if (run := await self._api.retrieve(self._run_id, poll=True)).finished:
                    return run if run.delivered else None
                await self._clock.sleep(1)
        return None

    async def _follow(self) -> Run:
        self._job.parked = True
        try:
            return (await self._restream() if self._request.events else None) or await self._poll()
        finally:
            self._job.parked = False

    async def _restream(self) -> Run | None:
        """Reconnect for as long as that brings new events."""
        while True:
            seen = self._last_event
            try:
                if (run := await self._api.resume(self._run_id, seen, self._on_event)).finished:
                    return run
            except Error as error:
                if self._last_event != seen and not isinstance(error, InvalidArguments):
                    continue
            self._job.warn(
                "The stream could not be resumed, so `events` is incomplete. The response is whole."
            )
            return None

    async def _poll(self) -> Run:
        pause, misses = _FIRST_POLL_S, 0
        if self._named.is_set():  # Only just started, whereas a recovered run may long have finished.
            await self._clock.sleep(pause)
        while True:
            try:
                run = await self._api.retrieve(self._run_id, poll=True)
            except Error as error:
                misses = misses + 1 if isinstance(error, NotFound | TooLarge) else 0
                if misses == _MISSES and isinstance(error, TooLarge):
                    await cancel(self._purchase.saved, self._job, self._api, self._clock)
                    raise
                if misses == _MISSES:
                    raise Interrupted(
                        "Perplexity no longer knows this run. Call again to start a new one."
                    ) from None
                self._job.report(f"the last poll failed ({error.code}); trying again")
            else:
                if run.finished:
                    return run
                misses = 0
                self._job.report(_describe(run))
            pause = min(pause * 1.3, _SLOWEST_POLL_S)
            await self._clock.sleep(pause)

    async def _on_event(self, event: Json) -> None:
        if type(number := event.get("sequence_number")) is int:
            if self._request.in_background and self._last_event is not None and number <= self._last_event:
                return
            self._last_event = number
        if self._request.events:
            self.events.append(event)
        self._answered |= event["type"] == "response.output_text.done"
        await self._name(event.get("response"))
        if self._narrate and event["type"] in _ACTIVITIES:
            self._job.report(_ACTIVITIES[event["type"]])
            if delta := string(event, "delta"):
                self._job.emit(Delta(delta))

    async def _name(self, response: Json | None) -> None:
        """Save the run's id the moment that it is known."""
        if self._run_id or not response or not RUN_ID.fullmatch(run_id := string(response, "id")):
            return
        await self._purchase.note(run_id=run_id, background=self._request.in_background)
        self._named.set()
        with self._job.despite_storage():
            await self._responses.claim(run_id, self._job.caller, readable=self._request.store)
        if self._request.in_background:
            self._job.parked = True
            self._job.report("queued at Perplexity")
            if self._on_queued:
                await self._on_queued(Run(run_id, string(response, "status"), response))


async def cancel(saved: Json, job: Job, api: Api, clock: Clock) -> Run | None:
    """Stop the run of a saved step. If it had already delivered, it is returned instead."""
    run_id = saved["run_id"]
    # Hanging up has stopped a foreground run. A background one goes on spending until upstream has heard.
    for _ in range(_CANCEL_ATTEMPTS if saved["background"] else 1):
        try:
            if await api.cancel(run_id):
                return None
            run = await api.retrieve(run_id)
            return run if run.delivered else None
        except (NotFound, TooLarge):
            return None
        except Error as error:
            job.report(f"cancelling: Perplexity has not confirmed it ({error.code})")
            await clock.sleep(_SLOWEST_POLL_S * saved["background"])
    log.warning("Perplexity never confirmed that run %s was cancelled.", run_id)
    return None


def _describe(run: Run) -> str:
    if run.status == "queued":
        return "queued at Perplexity"
    if run.body.get("paused"):
        return "paused by Perplexity's token limit"
    searches, fetches = len(run.items("search_results")), len(run.items("fetch_url_results"))
    return f"working: {searches} searches and {fetches} fetches so far"
