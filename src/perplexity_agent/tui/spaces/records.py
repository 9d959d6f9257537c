"""The tables that Spaces live in."""

from perplexity_agent.service.client import AsyncClient
from perplexity_agent.store.monitors import MonitorTable
from perplexity_agent.store.spaces import MessageTable, PassageIndex, SpaceTable, TabTable


class Records:
    def __init__(self, client: AsyncClient) -> None:
        database, settings = client.service.database, client.service.settings
        self.spaces = SpaceTable(database)
        self.tabs = TabTable(database, settings.max_tabs_per_space)
        self.messages = MessageTable(database, settings.max_history_per_space)
        self.monitors = MonitorTable(database)
        self.passages = PassageIndex(database)
