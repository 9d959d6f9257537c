"""Writes Markdown in which other people's words stay words."""

import re
from urllib.parse import quote

from perplexity_agent.core.text.urls import is_web

_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|~$#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^(\d{1,9}(?=[.)](?: |$))|(?=[-+=]))")


def escape(text: str) -> str:
    """One line that reads as it was written, whatever markup it holds."""
    return _BLOCK_MARKUP.sub(r"\1\\", _INLINE_MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def as_code(text: str) -> str:
    """Inert text, fit for a table too: not even an address in it becomes a link."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "¦").split()) + "`"


def link(title: str | None, url: str) -> str:
    """Only a web address is linked."""
    if not is_web(url):
        return f"{escape(title or '')} {as_code(url)}".lstrip()
    return f"[{escape(title or url)}]({quote(url, safe='%/:?#=&+,;@!$*~')})"
