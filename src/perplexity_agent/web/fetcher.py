"""Fetches a page under one deadline: guard, download and extract, again for each redirect."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakValueDictionary

import httpx2

from perplexity_agent.core import net
from perplexity_agent.core.errors import Blocked, InvalidArguments, SettingsError, TimedOut, UpstreamError
from perplexity_agent.core.settings import Settings
from perplexity_agent.web.download import Downloader
from perplexity_agent.web.guard import Guard, Resolver, host_of, parse, system_resolver
from perplexity_agent.web.page import Page, Redirect
from perplexity_agent.web.workers import Workers

_MAX_REDIRECTS = 5
_PER_HOST = 4
_OVERALL = 24


class Fetcher:
    """Safe to call concurrently and to cancel. Nothing is opened or started before the first fetch."""

    def __init__(
        self,
        settings: Settings,
        *,
        resolver: Resolver = system_resolver,
        proxy_for: Callable[[str], str | None] = net.proxy_for,
    ) -> None:
        self._timeout = settings.timeout
        self._proxy_for = proxy_for
        self._guard = Guard(resolver, settings.fetch_private_hosts)
        self._downloader = Downloader(settings)
        self._workers = Workers()
        self._overall = asyncio.Semaphore(_OVERALL)
        self._hosts: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def fetch(self, url: str, *, allow_private: bool = False) -> Page:
        """Read a page. `allow_private` admits private and loopback addresses, but never link-local ones."""
        target = parse(url)
        try:
            async with asyncio.timeout(self._timeout):
                return replace(await self._follow(target, allow_private), url=url)
        except TimeoutError:
            raise TimedOut(
                f"{host_of(target)} was not read within {self._timeout:g} s. "
                "Try again, or raise PERPLEXITY_TIMEOUT."
            ) from None
        except SettingsError as error:
            raise UpstreamError(str(error)) from error

    async def aclose(self) -> None:
        await self._workers.aclose()

    async def _follow(self, url: httpx2.URL, allow_private: bool) -> Page:
        outcome = await self._visit(url, allow_private)
        for _ in range(_MAX_REDIRECTS):
            if isinstance(outcome, Page):
                break
            try:
                url = parse(outcome.location, url)
                outcome = await self._visit(url, allow_private)
            except Blocked as error:
                raise Blocked(f"The page redirects elsewhere. {error.message}") from None
            except InvalidArguments:
                raise UpstreamError("The page redirects to a malformed URL. Try another source.") from None
        if isinstance(outcome, Redirect):
            raise UpstreamError(
                f"The page redirects more than {_MAX_REDIRECTS} times: it loops, or it needs cookies. "
                "Try another source."
            )
        return outcome

    async def _visit(self, url: httpx2.URL, allow_private: bool) -> Page | Redirect:
        # The slots are held through extraction, so that they also bound the bodies in memory.
        async with self._hosts.setdefault(host_of(url), asyncio.Semaphore(_PER_HOST)), self._overall:
            proxy = self._proxy_for(str(url))
            addresses = await self._guard.check(url, allow_private=allow_private, proxied=proxy is not None)
            await self._workers.warm_up()
            outcome = await self._downloader.get(url, addresses, proxy)
            return outcome if isinstance(outcome, Redirect) else await self._workers.read(outcome)
