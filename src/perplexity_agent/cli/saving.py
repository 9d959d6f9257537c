"""Writes a file so that it is never seen half-written."""

import errno
import os
import secrets
from pathlib import Path

from perplexity_agent.core.errors import StorageError


def save(path: Path, data: bytes, mode: int | None = None) -> None:
    """With no `mode`, an existing file keeps its own. A symbolic link stays one."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        if target.exists():
            if not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only")
            if not target.is_file():  # Such as /dev/null, which must not be replaced.
                target.write_bytes(data)
                return
            mode = mode or target.stat().st_mode & 0o777
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if mode:
                draft.chmod(mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"{path} cannot be written ({error.strerror}), and was left as it was. Check its folder and disk."
        ) from None


def back_up(path: Path, data: bytes) -> Path:
    """Keep a file's `data` beside it, under a name that is not taken. It may hold secrets."""
    backup, number = path.with_name(f"{path.name}.bak"), 1
    while os.path.lexists(backup):
        number += 1
        backup = path.with_name(f"{path.name}.bak{number}")
    save(backup, data, 0o600)
    return backup
