"""The shipped agents as `langgraph.json` names them. The dev server adds the checkpointer."""

from scoregraph.app.agents import SHIPPED, find

globals().update({name: find({"agent": name}).compile() for name in SHIPPED})
