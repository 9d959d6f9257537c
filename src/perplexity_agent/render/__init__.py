"""A result as a document: for the terminal, the app or a file."""
