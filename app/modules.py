"""Imports a user's module or file."""

import hashlib
import importlib
import importlib.util
import sys
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

from scoregraph.core.base.errors import InputError, ScoregraphError, describe

importing: ContextVar[str | None] = ContextVar("importing", default=None)


def load(source: str, folder: str | None = None) -> ModuleType:
    token = importing.set(source)
    try:
        if folder and folder not in sys.path:
            sys.path.insert(0, folder)
        if source.endswith(".py"):
            return _load_file(Path(source))
        return importlib.import_module(source)
    except ScoregraphError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} can't be imported. {describe(error)}") from None
    finally:
        importing.reset(token)


def _load_file(path: Path) -> ModuleType:
    for module in tuple(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and file.endswith(path.name) and Path(file).absolute() == path:
            return module
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    # A unique module name, as the file may be called tools.py or json.py.
    name = f"_scoregraph_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
