"""`perplexity-agent ask`."""

from typing import Any

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import show_call
from perplexity_agent.cli.launch import Options


@click.command()
@parameters.words("question")
@click.option(
    "-m",
    "--model",
    metavar="MODEL",
    help="fast (the default), low, medium, high, a Sonar name or provider/model.",
)
@click.option("-s", "--system", "system_prompt", metavar="TEXT", help="Guidance on tone or form.")
@click.option("--follow", "previous_response_id", metavar="ID", help="Follow up the answer with this `id`.")
@click.option("--max-output-tokens", type=int, metavar="N", help="A cap on the answer, reasoning included.")
@parameters.domains
@parameters.recency
@parameters.as_json
@click.pass_obj
def ask(options: Options, /, as_json: bool, **values: Any) -> None:
    """Answer a question from the web, with numbered sources. QUESTION may be - for stdin.

    It costs about $0.002 at the default level, and up to $1 at high.

    \b
    Examples:
      perplexity-agent ask --demo "What did the Lumen Bay station cost?"
      perplexity-agent ask "What is new in SQLite?" --recency month
      perplexity-agent ask -m medium - < question.txt
    """
    show_call(options, "sonar_ask", values, as_json=as_json)
