"""The Agent API as it is: responses, their snapshots, the operator's functions, and finance search."""
