"""Scripts for runs whose model calls functions."""

import json

from perplexity_agent.testing import Script


def calling(*calls, **more):
    """A run that makes these `(name, arguments)` calls."""
    return Script(
        output=[
            {
                "type": "function_call",
                "call_id": f"call_{n}",
                "name": name,
                "arguments": json.dumps(arguments),
                **more,
            }
            for n, (name, arguments) in enumerate(calls)
        ]
    )
