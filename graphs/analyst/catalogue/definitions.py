"""Users' definitions of terms. They apply to a source as long as its columns stay the same."""

import hashlib
import json
import re
from typing import Any

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.words import folded, stem
from scoregraph.graphs.common.internals import Database, as_json, storable
from scoregraph.tools.data.profile import Profile

_MAX_DEFINITIONS = 500
_PATTERNS = (
    r"by (.+?),? (?:i|we) mean (.+)",
    r"(.+?) (?:means?|stands for|refers to|is defined as|should be) (.+)",
    r"(.+?)\s*(?:[:：=]|是指|指的是|的意思是)\s*(.+)",
    r"(.+?) (?:is|are) (.+)",
)


def parse(text: str) -> tuple[str, str]:
    """Splits "open means status is not Closed" into term and meaning. Raises InputError."""
    for pattern in _PATTERNS:
        if found := re.fullmatch(pattern, " ".join(text.split()), re.IGNORECASE):
            term = re.sub(r"(?i)^(no,|actually,?|here,?|an?|the) ", "", found[1]).strip("\"'`“” ")
            if 0 < len(term) <= 80:
                return term, found[2].rstrip(".。")
    raise InputError('A correction is a SELECT, or a definition such as "takings means revenue".')


def source_hash(state: QuestionState) -> str:
    """A hash that identifies the sources and the sheet."""
    return digest(sorted(state.sources), state.options.sheet)


def columns_hash(profile: Profile) -> str:
    """A hash of the table and column names."""
    return digest(sorted((t.name, c.name) for t in profile.tables for c in t.columns))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


async def save(
    database: Database, tenant: str, state: QuestionState, profile: Profile, term: str, meaning: str
) -> None:
    """Saves a definition for the state's sources, replacing any earlier one of that term."""
    source, names = source_hash(state), as_json(sorted(state.sources))
    key = digest(tenant, source, list(map(stem, folded(term))))
    await database.fetch(
        """INSERT INTO scoregraph.definitions (key, tenant, source, sources, columns, term, meaning)
           VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (key) DO UPDATE
           SET columns = excluded.columns, meaning = excluded.meaning, saved_at = now()""",
        storable((key, tenant, source, names, columns_hash(profile), term, meaning)),
    )


async def recall(
    database: Database, tenant: str, state: QuestionState, profile: Profile
) -> tuple[dict[str, str], list[str]]:
    """Returns the valid meanings by term, and the terms that expired when the columns changed."""
    rows = await database.fetch(
        """SELECT term, meaning, columns = %s AS holds FROM scoregraph.definitions
           WHERE tenant = %s AND source = %s ORDER BY saved_at DESC LIMIT %s""",
        (columns_hash(profile), tenant, source_hash(state), _MAX_DEFINITIONS),
    )
    expired = [row["term"] for row in rows if not row["holds"]]
    return {row["term"]: row["meaning"] for row in rows if row["holds"]}, expired


async def listed(database: Database, tenant: str) -> list[dict[str, Any]]:
    """Returns the tenant's definitions and corrected queries, newest first."""
    return await database.fetch(
        """SELECT left(key, 12) AS id, 'definition' AS kind, term, meaning, sources, saved_at
           FROM scoregraph.definitions WHERE tenant = %(tenant)s
           UNION ALL SELECT left(key, 12), 'query', question, sql, sources, saved_at
           FROM scoregraph.corrections WHERE tenant = %(tenant)s ORDER BY saved_at DESC""",
        {"tenant": tenant},
    )


async def remove(database: Database, tenant: str, id: str) -> bool:
    """Deletes a definition or corrected query. Returns False if there is none with that id."""
    rows = await database.fetch(
        """WITH terms AS (DELETE FROM scoregraph.definitions
               WHERE tenant = %(tenant)s AND left(key, 12) = %(id)s RETURNING key),
           queries AS (DELETE FROM scoregraph.corrections
               WHERE tenant = %(tenant)s AND left(key, 12) = %(id)s RETURNING key)
           SELECT key FROM terms UNION ALL SELECT key FROM queries""",
        storable({"tenant": tenant, "id": id}),
    )
    return bool(rows)
