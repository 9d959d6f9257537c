"""The exception tree: one class per error code. A message names the cause and the next step.

Error                   internal
├── InvalidArguments    invalid_arguments
├── AuthError           auth
├── NoCredit            no_credit
├── RateLimited         rate_limited
├── BudgetExceeded      budget_exceeded
├── UpstreamError       upstream_error
│   └── Interrupted     (a paid run died with the process that held it)
├── TimedOut            timeout
├── TooLarge            too_large
├── Blocked             blocked
├── Unsupported         unsupported
├── NotFound            not_found
├── Cancelled           cancelled
└── StorageError        storage
SettingsError           (stops start-up with exit status 2; never a tool's result)
"""

import logging
from typing import Any, ClassVar


class Error(Exception):
    """A failure that a caller can be told about. `details` become further keys of the error object."""

    code: ClassVar[str] = "internal"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, **self.details}

    @staticmethod
    def from_json(value: dict[str, Any]) -> "Error":
        details = dict(value)
        code = details.pop("code")
        kind = next((kind for kind in Error.__subclasses__() if kind.code == code), Error)
        return kind(**details)


class InvalidArguments(Error):
    code = "invalid_arguments"


class AuthError(Error):
    code = "auth"


class NoCredit(Error):
    code = "no_credit"


class RateLimited(Error):
    code = "rate_limited"


class BudgetExceeded(Error):
    code = "budget_exceeded"


class UpstreamError(Error):
    code = "upstream_error"


class Interrupted(UpstreamError):
    pass


class TimedOut(Error):
    code = "timeout"


class TooLarge(Error):
    code = "too_large"


class Blocked(Error):
    code = "blocked"


class Unsupported(Error):
    code = "unsupported"


class NotFound(Error):
    code = "not_found"

    @classmethod
    def handle(cls, name: str, lifetime: str) -> "NotFound":
        """The one answer for an unknown, expired or foreign handle, so that none can be told apart."""
        return cls(f"No such {name}: it is mistyped or has expired (it lasts {lifetime}). Make a new call.")


class Cancelled(Error):
    code = "cancelled"


class StorageError(Error):
    code = "storage"


class SettingsError(ValueError):
    """A setting is missing or invalid. The message is one line that names it."""


def unexpected(error: Exception) -> Error:
    """What a caller is told of an exception from outside the tree. The traceback goes to the log alone."""
    if isinstance(error, SettingsError):
        return Error(str(error))
    logging.getLogger("perplexity_agent").error("Unexpected error", exc_info=error)
    return Error(
        f"An unexpected {type(error).__name__} stopped the call. The log has the details; please report it."
    )
