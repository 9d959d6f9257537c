"""`perplexity-agent search`."""

from typing import Any

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import show_call
from perplexity_agent.cli.launch import Options


@click.command()
@parameters.words("query")
@click.option("-n", "--max-results", type=int, metavar="N", help="1 to 20.  [default: 5]")
@parameters.domains
@parameters.recency
@click.option("--after", "search_after_date_filter", metavar="DATE", help="Published from this YYYY-MM-DD.")
@click.option("--before", "search_before_date_filter", metavar="DATE", help="Published up to this day.")
@click.option("--country", metavar="CODE", help="Search as from this country, such as US.")
@click.option("--language", "search_language_filter", metavar="CODES", help="Only these, such as en,de.")
@click.option("--fast", is_flag=True, help="Use the quicker search, at a fifth of the price.")
@parameters.as_json
@click.pass_obj
def search(options: Options, /, fast: bool, as_json: bool, **values: Any) -> None:
    """Search the web, and list the pages found. QUERY may be - for stdin. Costs $0.005.

    \b
    Examples:
      perplexity-agent search --demo tidal power
      perplexity-agent search "sqlite wal mode" -d sqlite.org -n 3
      perplexity-agent search "heat pumps" --json | jq -r '.results[].url'
    """
    show_call(
        options, "perplexity_search", values | {"search_type": "fast" if fast else None}, as_json=as_json
    )
