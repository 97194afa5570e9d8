"""Notes where an agent was defined, so that another process can find it and carry a run on."""

import inspect
from pathlib import Path
from typing import Any


class Birthplace:
    """The modules that were executing when an agent was made. One of them may give it a name."""

    def __init__(self) -> None:
        self._modules: list[dict[str, Any]] = []
        frame = inspect.currentframe()
        while frame:
            if not any(frame.f_globals is module for module in self._modules):
                self._modules.append(frame.f_globals)
            frame = frame.f_back

    def locate(self, agent: Any) -> dict[str, Any]:
        for module in self._modules:
            names = [name for name, value in tuple(module.items()) if value is agent]
            if not names or not module.get("__file__"):
                continue
            if module["__name__"].startswith("scoregraph."):
                return {"agent": agent.name}
            file = Path(module["__file__"]).absolute()
            if package := module.get("__package__"):
                root = file.parents[package.count(".") + 1]
                return {"agent": f"{module['__spec__'].name}:{names[0]}", "folder": str(root)}
            return {"agent": f"{file}:{names[0]}"}
        return {}
