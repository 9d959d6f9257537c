"""`perplexity-agent research`."""

from pathlib import Path
from typing import Any

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import from_options, perform
from perplexity_agent.cli.exporting import check_stdout, deliver, output_option
from perplexity_agent.cli.launch import Options


@click.command()
@parameters.words("question")
@output_option("the report")
@click.option("-i", "--instructions", metavar="TEXT", help="Audience, length, focus or language.")
@click.option("--url", "urls", multiple=True, metavar="URL", help="A page to read as a source. Repeatable.")
@click.option(
    "-f",
    "--file",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A file to read as a source; its passages go to Perplexity. Repeatable.",
)
@click.option("-n", "--searches", "num_subquestions", type=int, metavar="N", help="1 to 8.  [default: 4]")
@click.option(
    "--subquestion", "subquestions", multiple=True, metavar="TEXT", help="Your own search. Repeatable."
)
@click.option("--plan", "use_model_decomposition", is_flag=True, help="Let a model plan the searches.")
@click.option("--rounds", type=int, metavar="N", help="Up to 3; each searches what is still open.")
@click.option("--read-pages", type=int, metavar="N", help="Read up to 8 of the best sources in full.")
@click.option("-m", "--model", metavar="MODEL", help="Who writes: sonar-pro, sonar or provider/model.")
@parameters.checker
@parameters.domains
@parameters.recency
@click.option(
    "--after", "search_after_date_filter", metavar="DATE", help="Only pages from this YYYY-MM-DD on."
)
@click.option("--before", "search_before_date_filter", metavar="DATE", help="Only pages up to this day.")
@click.option("--country", metavar="CODE", help="Search as from this country, such as US.")
@parameters.as_json
@click.pass_obj
def research(options: Options, /, output: Path | None, as_json: bool, **values: Any) -> None:
    """Write a report from several searches, and check each claim and sentence against the sources.

    QUESTION may be - for stdin. A round costs about $0.02.

    \b
    Examples:
      perplexity-agent research --demo "Is the Lumen Bay tidal station worth its cost?"
      perplexity-agent research "Do heat pumps work in the cold?" --rounds 2 -o report.md
      perplexity-agent research "Is this offer fair?" -f offer.pdf -i "For a layperson, in German"
    """
    check_stdout(output, as_json)
    report = perform(options, "deep_research", from_options("deep_research", values), as_json=as_json)
    deliver(report, output, as_json=as_json)
