"""The Space in use, as a screen needs it. The store is the truth; this is its latest reading."""

from collections.abc import Callable
from enum import Enum, auto

from perplexity_agent.core.calls import USER
from perplexity_agent.service.client import AsyncClient
from perplexity_agent.store.monitors import Monitor
from perplexity_agent.store.spaces import Body, Message, Source, Space, Tab
from perplexity_agent.tui.spaces.records import Records

FIRST_SPACE = "Home"
_MESSAGES_AT_A_TIME = 200
_TYPED_LINES = 500


class Signal(Enum):
    """What a front end is told to show again, or to do."""

    TABS = auto()
    READER = auto()
    MESSAGES = auto()
    STATUS = auto()
    HELP = auto()
    QUIT = auto()


class Workspace:
    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self.records = Records(client)
        self.signal: Callable[[Signal], None] = lambda _: None
        self.space = Space(0, "")
        self.spaces: list[Space] = []
        self.tabs: list[Tab] = []
        self.tab: Tab | None = None
        self.body = Body("")
        self.messages: list[Message] = []
        """The newest ones; `load_earlier` brings more."""
        self.typed: list[str] = []
        """The lines entered in this Space, oldest first."""
        self.numbered: list[Source] = []
        """The results or citations that were shown last, which `/open N` picks from."""
        self.monitors: list[Monitor] = []
        self.spent_usd = 0.0
        self._window = _MESSAGES_AT_A_TIME
        self._last_message = -1

    async def enter(self, name: str | None = None) -> None:
        """Switch to a Space, making it if need be. With no name, to the one that was used last."""
        spaces = await self.records.spaces.all()
        self.space = await self.records.spaces.visit(name or (spaces[0].name if spaces else FIRST_SPACE))
        typed = await self.records.messages.latest(self.space.id, _TYPED_LINES, ("user", "command"))
        self.typed = [message.text for message in typed]
        self._window, self._last_message = _MESSAGES_AT_A_TIME, -1
        await self.refresh()
        self.numbered = self.body.sources or next(
            (message.sources for message in reversed(self.messages) if message.sources), []
        )

    async def refresh(self) -> None:
        """Read again whatever this process or another may have changed."""
        records = self.records
        self.spaces = await records.spaces.all()
        if self.space not in self.spaces:
            await self.enter()
            return
        if (tabs := await records.tabs.of(self.space.id)) != self.tabs:
            self.tabs = tabs
            if self.tab and (still := next((tab for tab in tabs if tab.id == self.tab.id), None)):
                self.tab = still
                self.signal(Signal.TABS)
            else:
                await self.show(max(tabs, key=lambda tab: tab.visit, default=None))
        if (last := await records.messages.last_id()) != self._last_message:
            self._last_message = last
            await self._load_messages()
        self.monitors = await records.monitors.of(self.space.id)
        self.spent_usd = (await self.client.service.budget.today(USER)).by_all
        self.signal(Signal.STATUS)

    async def show(self, tab: Tab | None) -> None:
        self.tab, self.body = tab, await self.records.tabs.body(tab) if tab else Body("")
        self.numbered = self.body.sources or self.numbered
        self.signal(Signal.READER)
        self.signal(Signal.TABS)
        if tab:
            await self.records.tabs.visit(tab)

    async def show_neighbour(self, step: int) -> None:
        if self.tab in self.tabs:
            await self.show(self.tabs[(self.tabs.index(self.tab) + step) % len(self.tabs)])

    async def load_earlier(self) -> None:
        if len(self.messages) >= self._window:
            self._window += _MESSAGES_AT_A_TIME
            await self._load_messages()

    async def _load_messages(self) -> None:
        self.messages = await self.records.messages.latest(self.space.id, self._window)
        self.signal(Signal.MESSAGES)
