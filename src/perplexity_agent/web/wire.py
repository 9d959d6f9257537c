"""What crosses a worker's pipes: length-prefixed JSON and raw bytes, which neither side can execute."""

import json
import struct
from dataclasses import asdict
from typing import BinaryIO

from perplexity_agent.core.errors import Error
from perplexity_agent.core.text.injection import Finding
from perplexity_agent.web.page import Download, Link, Page, Redirect

LENGTH = struct.Struct(">Q")
MAX_PARSE_S = 30


def encode_request(download: Download) -> list[bytes]:
    header = json.dumps([download.url, download.content_type, download.charset, download.whole]).encode()
    return [LENGTH.pack(len(header)), header, LENGTH.pack(len(download.body)), download.body]


def read_request(stream: BinaryIO) -> Download:
    """Raises `EOFError` once the server has gone."""
    url, content_type, charset, whole = json.loads(_read_frame(stream))
    return Download(url, content_type, charset, _read_frame(stream), whole)


def encode_reply(outcome: Page | Redirect | Error) -> bytes:
    value = {"error": outcome.to_json()} if isinstance(outcome, Error) else asdict(outcome)
    data = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return LENGTH.pack(len(data)) + data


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


def _read_frame(stream: BinaryIO) -> bytes:
    prefix = stream.read(LENGTH.size)
    if len(prefix) < LENGTH.size:
        raise EOFError
    (size,) = LENGTH.unpack(prefix)
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
