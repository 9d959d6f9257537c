"""`perplexity-agent completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and tool names in a shell.

    \b
    Add the line for yours to its start-up file:
      eval "$(perplexity-agent completion bash)"
      eval "$(perplexity-agent completion zsh)"
      perplexity-agent completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer, "click knows these shells"
    root = context.find_root().command
    click.echo(completer(root, {}, "perplexity-agent", "_PERPLEXITY_AGENT_COMPLETE").source())
