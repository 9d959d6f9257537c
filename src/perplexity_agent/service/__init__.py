"""The operations, and the one guarded path to them that every front end takes."""
