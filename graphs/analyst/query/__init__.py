"""Writes the query with a model, and checks it without one."""
