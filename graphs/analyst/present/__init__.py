"""Turns results into an answer: its wording, the check of its figures, its doubts and chart."""
