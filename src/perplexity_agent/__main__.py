"""Runs the command line, as `perplexity-agent` or `python -m perplexity_agent`."""

from perplexity_agent.cli.main import run as main

if __name__ == "__main__":
    main()
