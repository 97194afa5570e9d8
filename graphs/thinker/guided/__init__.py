"""A small model's way: one short question at a time, and no change on its word alone."""
