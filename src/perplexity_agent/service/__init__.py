"""The tools, and the one pipeline that every call to them passes."""
