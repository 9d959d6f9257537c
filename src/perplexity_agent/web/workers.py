"""Has pages parsed in worker processes, so that a parser can neither stall nor crash the server."""

from perplexity_agent.core.errors import TimedOut, Unsupported
from perplexity_agent.core.workers import Pool
from perplexity_agent.web import wire
from perplexity_agent.web.page import Download, Page, Redirect


class Workers(Pool):
    def __init__(self) -> None:
        super().__init__("perplexity_agent.web.extraction", size=4)

    async def read(self, download: Download) -> Page | Redirect:
        try:
            reply = await self.ask(wire.encode_request(download), wire.MAX_PARSE_S)
        except TimeoutError:
            raise TimedOut(f"The page took over {wire.MAX_PARSE_S} s to parse. Try another source.") from None
        if reply is None:
            raise Unsupported(
                "The page crashed the parser: it is damaged or too complex. Try another source."
            )
        return wire.decode_reply(reply)
