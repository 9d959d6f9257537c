"""The root command's machinery: lazy commands, the options that they share, and how each one ends."""

import errno
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import IO, Any, NoReturn

import click
from click.shell_completion import CompletionItem

from perplexity_agent.cli.launch import Options
from perplexity_agent.core.errors import Error, InvalidArguments, SettingsError
from perplexity_agent.core.text.clean import clean

FAILED, WRONG_USE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def shared_options() -> list[click.Parameter]:
    """The fields of `Options` that may come before or after a command's name."""

    def keep(context: click.Context, option: click.Parameter, value: object) -> None:
        if value:
            setattr(context.ensure_object(Options), str(option.name), value)

    def shared(name: str, meaning: str, **kind: Any) -> click.Option:
        return click.Option([name], help=meaning, callback=keep, expose_value=False, **kind)

    return [
        shared("--demo", "Use the bundled simulator: no key, no network, no cost.", is_flag=True),
        shared(
            "--env-file", "Read settings from this file.", type=click.Path(readable=False), metavar="FILE"
        ),
        shared("--functions", "Offer a dict of your own functions as tools.", metavar="MODULE:NAME"),
    ]


class Commands(click.Group):
    def __init__(self, *args: Any, sections: Mapping[str, Mapping[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sections = sections
        self._summaries = {name: text for section in sections.values() for name, text in section.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self._summaries and cmd_name not in self.commands:
            command = getattr(import_module(f"{__package__}.{cmd_name}"), cmd_name)
            _share_options(command)
            self.add_command(command, cmd_name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # Click would suggest only the commands that are loaded.
            raise click.NoSuchCommand(error.command_name, possibilities=self._summaries, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._summaries))
        for title, section in self._sections.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in self._summaries if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=self._summaries[name]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except (SettingsError, InvalidArguments) as error:
            _leave(WRONG_USE, str(error))
        except Error as error:
            _leave(FAILED, error.message)
        except (KeyboardInterrupt, click.Abort) as interruption:
            _leave(INTERRUPTED, str(interruption) or "Cancelled.")
        except BrokenPipeError:
            silence(sys.stdout)
            sys.exit(PIPE_CLOSED)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            silence(sys.stdout)
            _leave(FAILED, "The output could not be written: the disk is full.")


def silence(stream: IO[str]) -> None:
    """Give up on a stream, which Python would otherwise try to flush again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _share_options(command: click.Command) -> None:
    taken = {parameter.name for parameter in command.params}
    command.params += [option for option in shared_options() if option.name not in taken]
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _share_options(subcommand)


def _leave(status: int, message: str) -> NoReturn:
    click.echo(f"perplexity-agent: {clean(message)}", err=True)
    sys.exit(status)
