"""What crosses a worker's pipes: JSON and raw bytes, which neither side can execute."""

import json

from perplexity_agent.core.errors import Error
from perplexity_agent.core.text.injection import Finding
from perplexity_agent.core.workers import Message
from perplexity_agent.web.page import Download, Link, Page, Redirect

MAX_PARSE_S = 30


def encode_request(download: Download) -> Message:
    header = json.dumps([download.url, download.content_type, download.charset, download.whole]).encode()
    return header, download.body


def decode_request(request: Message) -> Download:
    url, content_type, charset, whole = json.loads(request[0])
    return Download(url, content_type, charset, request[1], whole)


def encode_reply(outcome: Page | Redirect | Error) -> bytes:
    value = {"error": outcome.to_json()} if isinstance(outcome, Error) else outcome
    return json.dumps(value, ensure_ascii=False, default=vars).encode(errors="replace")


def decode_reply(data: bytes) -> Page | Redirect:
    value = json.loads(data)
    if "error" in value:
        raise Error.from_json(value["error"])
    if "location" in value:
        return Redirect(**value)
    value["injection_flags"] = tuple(Finding(**flag) for flag in value["injection_flags"])
    value["links"] = tuple(Link(**link) for link in value["links"])
    value["warnings"], value["frames"] = tuple(value["warnings"]), tuple(value["frames"])
    return Page(**value)
