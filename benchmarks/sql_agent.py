"""The baseline for a strong model: LangChain's `create_agent` with a SQL tool and the schema.

As LangChain's guide to SQL agents advises, it is told the dialect, sees three rows of each table,
and gets each error back. It uses the model named `baseline` in the settings, if there is one.
"""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.errors import GraphRecursionError

from scoregraph import Settings
from scoregraph.core.models.endpoint import locate
from scoregraph.tools.data.dataset import Dataset, open_dataset
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import ReadOptions, quoted

_PROMPT = """You are a data analyst with a {dialect} database. Answer the user's question by writing
correct queries, running them, and looking at their results. Check each query before you run it, and
if it fails, rewrite it and try again. Change nothing. If the data can't answer, say so. The rows of
your last query are shown with your answer. Today is {today}.

{schema}"""


@dataclass
class Transcript:
    answer: str = ""
    results: list[dict[str, Any]] = field(default_factory=list)
    calls: int = 0
    sent: str = ""


async def ask(sources: list[Path], question: str, today: date) -> Transcript:
    dataset = await asyncio.to_thread(open_dataset, list(map(str, sources)), ReadOptions())
    transcript, settings = Transcript(), Settings()

    def run_query(sql: str) -> str:
        """Run a SQL query, and get its first 100 rows or its error."""
        try:
            result = dataset.query(sql)
        except QueryError as error:
            return f"Error: {error}"
        transcript.results.append({"sql": sql, "columns": result.columns, "rows": result.rows})
        return json.dumps([result.columns, *result.rows[:100]], ensure_ascii=False)

    server = locate(settings, "baseline" if "baseline" in settings.models else settings.model)
    model = ChatOpenAI(
        model=server.id, base_url=server.url, api_key=server.key, timeout=server.timeout
    )
    prompt = _PROMPT.format(dialect=dataset.profile.dialect, today=today, schema=_schema(dataset))
    agent = create_agent(model, [run_query], system_prompt=prompt)
    try:
        state = await agent.ainvoke({"messages": [("user", question)]}, {"recursion_limit": 25})
    except GraphRecursionError:
        return transcript
    transcript.answer = state["messages"][-1].text
    transcript.calls = sum(message.type == "ai" for message in state["messages"])
    transcript.sent = "\n".join([prompt, *(message.text for message in state["messages"][:-1])])
    return transcript


def _schema(dataset: Dataset) -> str:
    lines = []
    for table in dataset.profile.tables:
        columns = ", ".join(f"{quoted(column.name)} {column.kind}" for column in table.columns)
        rows = dataset.query(f"SELECT * FROM {quoted(table.name)} LIMIT 3").rows
        lines.append(f"CREATE TABLE {quoted(table.name)} ({columns});")
        lines += [f"-- {' | '.join(str(cell)[:100] for cell in row)}" for row in rows]
    lines += [
        f"-- {link.table} ({', '.join(link.columns)}) references {link.parent}"
        for link in dataset.profile.links
    ]
    return "\n".join(lines)
