"""Turns a downloaded body into Markdown. The server never imports this: it runs in a worker process."""
