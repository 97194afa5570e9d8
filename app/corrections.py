"""Saves a person's correction of an analyst's run."""

from typing import Any

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.secrets import Holder, held_by
from scoregraph.core.db.database import connect
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import runner
from scoregraph.core.runtime.scope import Scope
from scoregraph.tools.data.store import Store


async def save_correction(stored: Run, sql: str | None, settings: Settings) -> dict[str, Any]:
    """Save the correction, and return the input with which to ask again."""
    from scoregraph.graphs.analyst.catalogue import definitions, file_doubts
    from scoregraph.graphs.analyst.guided import corrections
    from scoregraph.graphs.analyst.guided.workspace import open_workspace
    from scoregraph.graphs.analyst.state import AnalystState
    from scoregraph.tools.data.profile import ReadOptions

    if stored.agent != "analyst":
        raise InputError(
            f"Run {stored.run_id} is not the analyst's, so it has no query to correct."
        )
    values = await runner.last_values(stored, settings)
    asked = AnalystState(**{k: v for k, v in values.items() if k in AnalystState.model_fields})
    given, output, fields = (sql or "").strip(), stored.output or {}, dict(stored.input)
    store = Store(await connect(settings), stored.tenant)
    scope = Scope(
        stored.run_id, settings, tenant=stored.tenant, user=stored.user, origin=stored.origin
    )
    with scope.activate(), held_by(Holder(stored.tenant, stored.user, stored.thread)):
        if chosen := file_doubts.chosen(given, output):
            saved = await file_doubts.add_choice(store, asked.sources, chosen)
            options = ReadOptions(**fields.get("options", {})).updated(saved)
            fields["options"] = options.model_dump(mode="json", exclude_defaults=True)
        else:
            text = corrections.chosen(given, output)
            workspace = await in_thread(open_workspace, asked)
            read = corrections.read_correction
            entries = await in_thread(read, text, asked, workspace, asked.small_model)
            profile = workspace.view.profile
            await definitions.save(store, entries, asked.sources, profile)
            fields["examples"] = [
                {"question": entry.term, "sql": entry.meaning, "fits": True}
                for entry in entries
                if entry.kind == "query"
            ]
            fields["notes"] = [
                f'Saved: "{entry.term}" is read as {entry.reading}.'
                for entry in entries
                if entry.reading
            ]
    # A follow-up means nothing without the questions before it.
    earlier = (
        asked.history[:-1]
        if asked.answer and stored.status == "succeeded" and not asked.term
        else asked.history
    )
    return {**fields, "today": asked.today, "history": earlier}
