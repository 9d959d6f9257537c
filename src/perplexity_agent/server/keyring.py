"""The tokens that the HTTP server accepts at this moment."""

import hmac
import logging
from dataclasses import dataclass

from perplexity_agent.core.clock import Clock
from perplexity_agent.core.errors import SettingsError
from perplexity_agent.core.settings import Settings
from perplexity_agent.core.settings.model import is_placeholder
from perplexity_agent.core.text.jsontext import digest
from perplexity_agent.server.tokens import DEFAULT, Grant, TokenFile

log = logging.getLogger(__name__)

_SHORTEST_TOKEN = 32
_MAKE_ONE = "`perplexity-agent token add NAME` makes a token"


@dataclass(frozen=True)
class Holder:
    """Whoever has presented a known token."""

    name: str
    grant: Grant


class Keyring:
    """Follows the tokens file as it changes. Making one raises `SettingsError` if serving would be unsafe."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._clock = clock
        self._file = TokenFile(settings.http_tokens_file)
        self._key_sha256 = digest(settings.key())
        self._default = _default_grant(settings)
        self._version = self._file_version()
        self._grants = self._load()
        self._complaint = ""
        if not self.live():
            state = "every token has expired" if self._grants else "none is set"
            raise SettingsError(
                f"Serving HTTP needs a token, and {state}. {_MAKE_ONE}, or set PERPLEXITY_HTTP_AUTH_TOKEN."
            )

    def holder(self, token: str) -> Holder | None:
        """Whose token it is, expired or not. The time taken does not depend on how much of it is right."""
        presented = digest(token)
        matches = [
            Holder(name, grant)
            for name, grant in self._current().items()
            if hmac.compare_digest(presented, grant.sha256)
        ]
        return matches[0] if matches else None

    def live(self) -> set[str]:
        """The hashes of the tokens that are neither revoked nor expired."""
        now = self._clock.now()
        return {grant.sha256 for grant in self._current().values() if not grant.expired(now)}

    def _current(self) -> dict[str, Grant]:
        if (version := self._file_version()) != self._version:
            try:
                self._grants, self._version, self._complaint = self._load(), version, ""
            except SettingsError as error:
                # The edit that broke the file may have been meant to revoke a token.
                if str(error) != self._complaint:
                    log.error("No named token is accepted for now. %s", error)
                self._grants, self._version, self._complaint = self._default, None, str(error)
        return self._grants

    def _load(self) -> dict[str, Grant]:
        grants = self._default | self._file.read()
        for name, grant in grants.items():
            if grant.sha256 == self._key_sha256:
                which = "PERPLEXITY_HTTP_AUTH_TOKEN" if name == DEFAULT else f"The token {name}"
                raise SettingsError(f"{which} is the API key, which clients must not hold. {_MAKE_ONE}.")
        return grants

    def _file_version(self) -> tuple[int, ...] | None:
        try:
            status = self._file.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns


def _default_grant(settings: Settings) -> dict[str, Grant]:
    if settings.http_auth_token is None:
        return {}
    token = settings.http_auth_token.get_secret_value()
    if token.startswith("${"):
        raise SettingsError(f"PERPLEXITY_HTTP_AUTH_TOKEN is an unexpanded variable. {_MAKE_ONE}.")
    if len(token) < _SHORTEST_TOKEN:
        raise SettingsError(
            f"PERPLEXITY_HTTP_AUTH_TOKEN is too short: it needs {_SHORTEST_TOKEN} characters. {_MAKE_ONE}."
        )
    if is_placeholder(token):
        log.warning(
            "PERPLEXITY_HTTP_AUTH_TOKEN looks like a placeholder, which can be guessed. %s.", _MAKE_ONE
        )
    return {DEFAULT: Grant(sha256=digest(token))}
