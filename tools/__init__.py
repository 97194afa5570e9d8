"""What agents act with."""
