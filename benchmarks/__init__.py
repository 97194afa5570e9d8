"""Run one with `python -m benchmarks NAME`. Their methods are in docs/benchmarks.md."""
