"""Checks claims against pages and text: locally (`claims`), and with a model as judge (`judge`)."""
