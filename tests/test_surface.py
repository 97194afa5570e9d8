"""What users' programs may rely on is listed in surface.txt. Add lines to it, but remove none."""

import inspect

import typer

import scoregraph as sg
from scoregraph import testing
from scoregraph.app.cli import app
from scoregraph.app.service import data_routes, run_routes, streams
from tests.helpers import ROOT


def commands(command, path):
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")
    yield path
    for option in command.params:
        yield from (
            f"{path} {flag}" for flag in (*option.opts, *option.secondary_opts) if flag[0] == "-"
        )


def surface():
    for module in (sg, testing):
        for name in module.__all__:
            yield (whole := f"{module.__name__}.{name}")
            if inspect.isfunction(thing := getattr(module, name)):
                yield from (
                    f"{whole}({argument})" for argument in inspect.signature(thing).parameters
                )
    yield from commands(typer.main.get_command(app), "scoregraph")
    for module in (run_routes, streams, data_routes):
        yield from (f"{min(getattr(r, 'methods', ['WS']))} {r.path}" for r in module.router.routes)


def test_the_public_surface_changes_only_on_purpose():
    assert set(surface()) == set((ROOT / "tests" / "surface.txt").read_text().splitlines())
