"""Whose runs a key with no user reaches."""

import uuid

import httpx
import pytest

import scoregraph as sg
from scoregraph.app.service import keys, queue, web
from scoregraph.app.service.request_context import Service
from scoregraph.core.db.bus import Bus
from scoregraph.core.db.database import connect


class Job(sg.State):
    text: str


@pytest.mark.parametrize(
    ("role", "all_users", "sees_ann", "acts_for_ann"),
    [
        ("viewer", False, False, False),
        ("runner", False, False, False),
        ("viewer", True, True, False),
        ("runner", True, True, True),
        ("approver", False, True, False),
        ("admin", False, True, True),
    ],
)
async def test_a_key_reaches_a_user_only_if_it_was_made_to(role, all_users, sees_ann, acts_for_ann):
    agent = sg.Agent("job", Job, [sg.Step(lambda job: None, name="work")])
    tenant, database = uuid.uuid4().hex, await connect(settings := sg.Settings())
    await queue.prepare(database)
    shared, anns = [await sg.run(agent, "x", tenant=tenant, user=user) for user in (None, "ann")]
    key = await keys.create(database, keys.Caller("k", tenant, role, all_users=all_users))
    app = web.build(Service(database, settings, Bus(database), {"job": (agent, {})}), True)
    options = {"base_url": "http://localhost", "headers": {"Authorization": f"Bearer {key}"}}
    try:
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as http:
            listed = {run["run_id"] for run in (await http.get("/runs")).json()}
            assert listed == {shared.run_id, *[anns.run_id] * sees_ann}
            assert (await http.get(f"/runs/{shared.run_id}")).is_success
            assert (await http.get(f"/runs/{anns.run_id}/explain")).is_success == sees_ann
            body = {"agent": "job", "input": "x", "user": "ann"}
            for path, more in (("/runs", {}), ("/schedules", {"cron": "0 8 1 1 *"})):
                assert (await http.post(path, json=body | more)).is_success == acts_for_ann
    finally:  # later tests serve this database with no key
        await database.fetch(
            """DELETE FROM scoregraph.api_keys WHERE tenant = %(tenant)s;
               DELETE FROM scoregraph.schedules WHERE tenant = %(tenant)s;
               DELETE FROM scoregraph.runs WHERE tenant = %(tenant)s AND status = 'queued'""",
            {"tenant": tenant},
        )
