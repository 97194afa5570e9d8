"""The command line and the wiring for `langgraph dev`."""
