"""Parses a question by rules, without a model."""
