"""Faults that the runtime has had. Each is put back by replacing the function that prevents it."""

from unittest.mock import patch

from scoregraph.core.db import endings, runs
from scoregraph.core.runtime import completion, upgrading
from scoregraph.core.runtime.execution import Execution
from scoregraph.core.runtime.journal import Journal
from scoregraph.tools.guard import reads, sharing

_inherit, _undo_tree = sharing.inherit, completion.undo_tree


async def _undo_only_after_a_step(scope, database):
    why = (await runs.get(database, scope.run_id)).ending["why"]
    return await _undo_tree(scope, database) if why.startswith("Step") else []


def _cancel_one_run(run_id, status, by, why):
    return "UPDATE scoregraph.runs SET status = %s, waiting = '[]' WHERE id = %s", (status, run_id)


async def _inherit_from_the_parent_alone(database, parent, steps, others, fork, step):
    await _inherit(database, parent, {}, [], fork, step)


async def _count_on_nothing(caller, call, entry):
    return True


def _drop_unknown_fields(agent, stored):
    return {name: value for name, value in stored.items() if name in agent.state.model_fields}


FAULTS = {
    "No undo after a scorer's or the output's error": (
        completion,
        "undo_tree",
        _undo_only_after_a_step,
    ),
    "A cancel leaves children and approvals": (endings, "end_statement", _cancel_one_run),
    "A fork doesn't see delegated writes": (sharing, "inherit", _inherit_from_the_parent_alone),
    "Undo takes back another run's keyed write": (sharing, "count_on", _count_on_nothing),
    "Answers are matched by their order": (Journal, "asks_in_order", lambda *_: True),
    "A renamed field is reset": (upgrading, "fitted", _drop_unknown_fields),
    "Equal items make one write": (Execution, "occasion", ""),
    "Users share cached reads": (reads, "_key", lambda caller, call: call.fingerprint),
}


def put_back(name):
    return patch.object(*FAULTS[name])
