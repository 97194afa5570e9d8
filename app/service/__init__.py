"""The HTTP service, its workers and its console."""
