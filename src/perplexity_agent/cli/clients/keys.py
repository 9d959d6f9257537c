"""Whether a server that a client starts would find a key. It sees neither our shell nor our `./.env`."""

from contextlib import suppress
from itertools import pairwise

from perplexity_agent.cli.clients.entries import arguments_of
from perplexity_agent.core import settings
from perplexity_agent.core.errors import SettingsError
from perplexity_agent.core.text.jsontext import Json, strings


def key_problem(entry: Json) -> str | None:
    """What to do about it, or None if all is well."""
    arguments = arguments_of(entry)
    passed = {*strings(entry.get("env")), *strings(entry.get("env_vars"))}
    if "--demo" in arguments or passed & {"PERPLEXITY_API_KEY", "PERPLEXITY_API_KEY_FILE"}:
        return None
    env_file = dict(pairwise(arguments)).get("--env-file")
    try:
        saved = settings.load(env_file, ambient=False).settings
    except SettingsError as error:
        return str(error)
    with suppress(SettingsError):
        saved.key()
        return None
    return "Run `perplexity-agent login` to save one."
