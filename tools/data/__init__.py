"""Reads data files and databases, queries them safely, and draws and exports the results."""
