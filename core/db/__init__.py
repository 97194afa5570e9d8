"""Postgres: connections, migrations and checkpoints."""
