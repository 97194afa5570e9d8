"""Understands a question with rules alone."""
