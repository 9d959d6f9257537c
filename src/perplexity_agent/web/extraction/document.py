"""What the reader of each format returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Document:
    """Uncleaned Markdown. `unseen` is any further text that should be scanned for injections."""

    text: str
    title: str = ""
    unseen: str = ""
    warnings: list[str] = field(default_factory=list)
