"""The private Postgres and model server that start when nothing is configured."""
