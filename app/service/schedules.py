"""Starts runs on a cron schedule."""

import hashlib
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from scoregraph.core.base.errors import InputError
from scoregraph.core.db import runs
from scoregraph.core.db.database import Database


def next_time(cron: str, timezone: str) -> datetime:
    try:
        now = datetime.now(UTC).astimezone(ZoneInfo(timezone))
    except (KeyError, ValueError, OSError):
        raise InputError("The time zone must be one such as UTC or Europe/Oslo.") from None
    try:
        if len(cron.split()) == 5:
            return _after(cron, now)
    except Exception:  # the parser raises errors of many kinds
        pass
    raise InputError('cron must have five fields and name some time, as "0 8 * * mon" does.')


def _after(cron: str, now: datetime) -> datetime:
    """A named hour comes once a day, also when the clocks skip it or pass it twice."""
    if cron.split()[1] in ("*", "*/1"):  # every hour that passes
        return croniter(cron, now).get_next(datetime).astimezone(UTC)
    # Starting earlier finds a skipped time, which is due once the clocks have gone forward.
    on_the_wall = croniter(cron, now.replace(tzinfo=None) - timedelta(hours=3))
    while True:
        moment = on_the_wall.get_next(datetime).replace(tzinfo=now.tzinfo).astimezone(UTC)
        if moment > now.astimezone(UTC):
            return moment


async def fire(database: Database) -> None:
    """Start the runs that are due. Several missed times give one run.

    Every worker may call this, since a run's id is derived from its scheduled time.
    """
    select = "SELECT * FROM scoregraph.schedules WHERE next_at <= now() AND NOT stopped"
    for due in await database.fetch(select):
        occasion = f"{due['id']} {due['next_at'].timestamp()}"
        run_id = hashlib.sha256(occasion.encode()).hexdigest()[:16]
        await runs.create(
            *(database, run_id, runs.tenant_thread(due["tenant"], run_id), due["agent"]),
            *(due["origin"], due["input"], due["tenant"], due["user_id"]),
            queued=True,
        )
        await database.fetch(
            "UPDATE scoregraph.schedules SET next_at = %s WHERE id = %s AND next_at = %s",
            (next_time(due["cron"], due["timezone"]), due["id"], due["next_at"]),
        )
