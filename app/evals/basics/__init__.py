"""The shipped suite."""
