"""The worker: reads bodies from its standard input and answers with pages, while the server lives."""

from perplexity_agent.core.errors import Error, TooLarge, Unsupported
from perplexity_agent.core.workers import Message, serve
from perplexity_agent.web import wire
from perplexity_agent.web.page import Download, Page, Redirect


def _attempt(download: Download) -> Page | Redirect | Error:
    from perplexity_agent.web.extraction.reader import read

    try:
        return read(download)
    except Error as error:
        return error
    except MemoryError:
        return TooLarge("The page needs too much memory to parse. Try another source.")
    except Exception as error:
        return Unsupported(f"The page could not be parsed ({type(error).__name__}). Try another source.")


def answer(request: Message) -> bytes:
    return wire.encode_reply(_attempt(wire.decode_request(request)))


if __name__ == "__main__":
    serve(answer, wire.MAX_PARSE_S, preload="perplexity_agent.web.extraction.html")
