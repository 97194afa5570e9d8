"""A small model's way."""
