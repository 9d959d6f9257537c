"""The work that one entered line starts. It stays in its own Space, wherever the user goes meanwhile."""

from collections.abc import Sequence

from perplexity_agent.core.calls import Delta, Event
from perplexity_agent.core.errors import InvalidArguments
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.store.spaces import Body, Kind, Message, Role, Source, Tab
from perplexity_agent.tui.spaces.calls import Calls
from perplexity_agent.tui.spaces.workspace import Signal, Workspace


class UsageError(InvalidArguments):
    """Wrong arguments to a command. Its usage is added to the message."""


class Turn:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.records = workspace.records
        self.calls = Calls(workspace.client, self._hear)
        self.space = workspace.space
        self.tab = workspace.tab
        self.progress = ""
        self.stage = ""
        """What the progress is part of, in work that makes many calls."""
        self.draft = ""
        """As much of the answer as has arrived."""
        self.sources: Sequence[Source] | None = None
        """What the draft cites. Until that is set, what a model writes is not for showing."""

    @property
    def in_view(self) -> bool:
        return self.space == self.workspace.space

    @property
    def activity(self) -> str:
        """Empty until it makes a call."""
        return ": ".join(filter(None, [self.stage, self.progress]))

    async def reading(self) -> tuple[Tab, Body]:
        """The tab that was on the screen when the line was entered."""
        if self.tab is None:
            raise InvalidArguments("No tab is open. Start with /open URL or /search QUERY.")
        return self.tab, await self.records.tabs.body(self.tab)

    async def all_tabs(self) -> list[Tab]:
        await self.reading()
        return await self.records.tabs.of(self.space.id)

    async def say(
        self, text: str, role: Role = "note", sources: Sequence[Source] = (), facts: Json | None = None
    ) -> Message:
        message = await self.records.messages.add(self.space.id, role, text, sources, facts)
        self.draft, self.sources = "", None
        # Summarising one result must not take the numbers away from the others.
        only_this_tab = self.tab and [source.url for source in sources] == [self.tab.url]
        if sources and self.in_view and not only_this_tab:
            self.workspace.numbered = message.sources
        await self.workspace.refresh()
        return message

    async def put_tab(self, kind: Kind, url: str, title: str, body: Body, *, show: bool = True) -> None:
        tab, closed = await self.records.tabs.put(self.space.id, kind, url, title, body)
        workspace = self.workspace
        if self.in_view and (show or (workspace.tab and workspace.tab.id == tab.id)):
            await workspace.show(tab)
        await workspace.refresh()
        if closed:
            await self.say(
                f"Closed {escape(', '.join(closed))} to stay within `PERPLEXITY_MAX_TABS_PER_SPACE`."
            )

    def _hear(self, event: Event) -> None:
        if not isinstance(event, Delta):
            self.progress = event.message
        elif self.sources is not None:
            self.draft += event.text
        self.workspace.signal(Signal.STATUS)
