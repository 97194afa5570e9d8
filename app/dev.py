"""The shipped agents as `langgraph.json` names them. The dev server adds the checkpointer."""

from scoregraph.graphs.analyst import analyst as _analyst

analyst = _analyst.compile()
