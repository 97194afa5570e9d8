"""Makes the dump of shipped agents' unfinished runs, which tests/test_released_agents.py restores.

Run it as make_dump.py, with the second release's code and tests/released/agents_2.sql.gz.
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import make_dump

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel

make_dump.FOLDER = Path("/tmp/scoregraph-agents")
SHOP = str(make_dump.FOLDER / "shop.py")
MET = {"reason": "It shows.", "postcondition": "met"}
PLAN = {"subgoals": [{"number": n, "text": f"Part {n}", "done_when": "Done."} for n in (1, 2)]}


def proposing(tool, **arguments):
    return {"options": [{"tool": tool, "arguments": arguments, "chance": 0.9, "value": 1}]}


async def think(run_id, goal, *replies, small=False):
    with ScriptedModel(*replies):
        settings = sg.Settings(models={"scripted": {"small": small}})
        await sg.run("thinker", goal, tools=[SHOP], run_id=run_id, settings=settings)


async def store():
    mailed = "Mail Ann, then pay her", PLAN, proposing("mail", text="soon"), MET
    await think("approval", *mailed, proposing("pay", to="ann"))
    await think("failed", *mailed, Reply("no", status=400))
    await think("question", "Pay them")

    def picking(word):
        def reply(request):
            lines = request["messages"][-1]["content"].splitlines()
            letter = next(line[0] for line in lines if line[1:2] == "." and word in line)
            return Reply(letter, probabilities={letter: 1})

        return reply

    await think("small", "Pay ann", picking("must be"), picking("pay"), {"to": "ann"}, small=True)


async def killed_before_observing():
    async def die(*_):
        await asyncio.sleep(3)  # until its checkpoint is stored
        os._exit(0)

    agent = sg.react()
    next(step for step in agent.steps if step.name == "observe").action = die
    with ScriptedModel(Reply(calls=[("mail", {"text": "once"})])):
        await sg.run(agent, "Mail", tools=[SHOP], run_id="observe")


if sys.argv[1] == "killed":
    sg.blocking(killed_before_observing())
else:
    make_dump.copy_files()
    sg.blocking(store())
    subprocess.run([sys.executable, __file__, "killed"], check=True)
    make_dump.save(sys.argv[1])
