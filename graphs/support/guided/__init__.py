"""A small model's way to read a customer: narrow questions, and rules for what is spelled out."""
