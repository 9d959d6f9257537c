"""`perplexity-agent login`."""

import re
import sys

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import run_on
from perplexity_agent.cli.launch import Options
from perplexity_agent.cli.saving import save
from perplexity_agent.cli.views.screen import DOUBT, GOOD, Screen, at_home, masked, show_simulated
from perplexity_agent.core.config import config_file, config_with_key, is_placeholder
from perplexity_agent.core.errors import AuthError, Error, NoCredit, SettingsError
from perplexity_agent.core.text.clean import clean

# A key gets pasted with whatever stood around it in a settings file or a request.
_WRAPPING = re.compile(r"""^(?:(?:export\s+)?PERPLEXITY_API_KEY\s*=\s*)?["'“‘]?(?:Bearer\s+)?|["'”’]$""")
_KEY = re.compile(r"[\w.~+/=-]{1,1024}", re.ASCII)


@click.command()
@click.option("--no-check", is_flag=True, help="Save the key without asking Perplexity whether it works.")
@click.pass_obj
def login(options: Options, no_check: bool) -> None:
    """Check your Perplexity API key, at no cost, and save it in a file that only you can read.

    Every command, and every client's server, then finds it. It is read from a hidden prompt, or stdin.

    \b
    Examples:
      perplexity-agent login
      perplexity-agent login < key.txt
    """
    from perplexity_agent.core import settings

    screen = Screen()
    if options.demo:
        show_simulated(screen, True)
        screen.line("--demo needs no key, so none was asked for or saved.")
        return
    key = _read_key()
    caveat = "It was not checked." if no_check else _check(options, key)
    save(config_file(), config_with_key(key).encode(), 0o600)
    screen.line(f"Saved {masked(key)} in {at_home(config_file())}", lead=GOOD, wrap=False)
    screen.line(caveat or "Perplexity accepts it.", lead=DOUBT if caveat else GOOD)
    loaded = settings.load(options.env_file)
    origin = loaded.origins.get("api_key") or loaded.origins.get("api_key_file")
    if origin != str(config_file()):
        screen.line(f"Here, the key from {origin} still wins. Remove it to use the saved one.", lead=DOUBT)
    screen.line(("Next: perplexity-agent install CLIENT, or perplexity-agent ask QUESTION", "quiet"))


def _read_key() -> str:
    if sys.stdin.isatty():
        typed = click.prompt("Perplexity API key (hidden)", hide_input=True, err=True)
    else:
        typed = parameters.read_stdin()
    key = _WRAPPING.sub("", clean(typed).strip())
    if is_placeholder(key) or not _KEY.fullmatch(key):
        raise SettingsError(
            "That is not an API key, so nothing was saved. Give the key alone: it starts with pplx-."
        )
    return key


def _check(options: Options, key: str) -> str | None:
    """Raises unless the key is good. Returns what is wrong with its account, if anything."""
    try:
        run_on(options, lambda client: client.service.api.models(), api_key=key)
    except NoCredit as error:
        return error.message
    except AuthError as error:
        refusal = f"Perplexity rejected the API key (HTTP {error.status})"
        raise Error(f"{refusal}. Nothing was saved: check that you copied all of it.") from None
    except Error as error:
        raise Error(f"{error.message} Nothing was saved; --no-check saves the key unchecked.") from None
    return None
