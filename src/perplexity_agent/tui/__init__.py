"""The terminal app: a widget per pane, over a `spaces.Session`. It needs the `tui` extra."""
