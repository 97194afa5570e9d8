"""Evals: a file of tasks with their criteria, run and compared with a baseline."""
