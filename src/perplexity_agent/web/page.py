"""The values that pass from the network to a worker, and from there to the caller."""

from dataclasses import dataclass, field

from perplexity_agent.core.text.injection import Finding


@dataclass(frozen=True)
class Download:
    """A decompressed body. `content_type` is what it proved to be; `charset` is what the server said."""

    url: str
    content_type: str
    charset: str | None
    body: bytes


@dataclass(frozen=True)
class Redirect:
    location: str


@dataclass(frozen=True)
class Document:
    """What the reader of one format returns. `unseen` is further text to scan for injections."""

    text: str
    title: str = ""
    unseen: str = ""
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    """A page as cleaned Markdown. The flags also cover text that was left out of it."""

    url: str
    final_url: str
    title: str
    content_type: str
    text: str
    injection_flags: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
