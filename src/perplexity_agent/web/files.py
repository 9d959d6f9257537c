"""Makes a local file look like a download, so that the same workers read it."""

import stat
from pathlib import Path

from perplexity_agent.core.errors import InvalidArguments, NotFound, TooLarge
from perplexity_agent.web import media
from perplexity_agent.web.page import Download

# `mimetypes` is not used because its answers depend on the machine. Any other file is judged by its bytes.
_TYPES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "text/html"),
    **dict.fromkeys((".md", ".markdown"), "text/markdown"),
    **dict.fromkeys((".xml", ".rss", ".atom"), "application/xml"),
    ".txt": "text/plain",
    ".json": "application/json",
    ".pdf": media.PDF,
    ".docx": media.WORD,
}


def load(path: Path, max_bytes: int, whole: bool) -> Download:
    try:
        # Opening a pipe or a device could wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise InvalidArguments(f"{path} is not a regular file. Give the path of a file.")
        with path.open("rb") as file:
            body = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise NotFound(
            f"There is no file {path}. Check the path, or start a web address with https://."
        ) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InvalidArguments(f"{path} cannot be read ({reason}). Check the path and its rights.") from None
    if len(body) > max_bytes:
        raise TooLarge(f"{path} is over {max_bytes:,} bytes. Raise PERPLEXITY_FETCH_MAX_BYTES to read it.")
    content_type = media.identify(_TYPES.get(path.suffix.lower(), ""), body[: media.SNIFF_BYTES])
    return Download(path.absolute().as_uri(), content_type, None, body, whole)
