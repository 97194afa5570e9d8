"""The tools that ship with Scoregraph."""
