"""Fits an agent's tunables to labelled decisions, and releases the values by version."""
