"""The entry point. Serving takes the short way, without loading the command line's libraries."""

import os
import sys
from collections.abc import Sequence

from perplexity_agent.cli.launch import Options, serve
from perplexity_agent.core.errors import SettingsError


def main() -> None:
    try:
        if options := _only_serving(sys.argv[1:]):
            serve(options)
        else:
            from perplexity_agent.cli.main import run

            run()
    except SettingsError as error:
        print(f"perplexity-agent: {error}", file=sys.stderr)
        sys.exit(2)


def _only_serving(arguments: Sequence[str]) -> Options | None:
    """The options, if they plainly ask for the server. Anything else is the full parser's to judge."""
    options, rest = Options(), list(arguments)
    while rest:
        match rest:
            case ["--demo", *rest]:
                options.demo = True
            case ["--env-file", options_file, *rest]:
                options.env_file = options_file
            case ["--functions", registry, *rest]:
                options.functions = registry
            case ["--transport", "stdio", *rest]:
                options.transport = "stdio"
            case ["--transport", "http", *rest]:
                options.transport = "http"
            case _:
                return None
    return None if "_PERPLEXITY_AGENT_COMPLETE" in os.environ else options


if __name__ == "__main__":
    main()
