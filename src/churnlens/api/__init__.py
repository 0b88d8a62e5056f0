"""The thin classes and functions that users call, which join the steps."""
