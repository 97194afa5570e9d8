"""Steps, scorers, runs, models and storage. Internal: import from `scoregraph`."""
