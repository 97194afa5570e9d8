"""Scripted replies of a strong model that works as the analyst."""

import json

from scoregraph.testing import Reply


def query(*texts):
    return Reply(calls=[("run_sql", {"sql": text}) for text in texts])


def ends(text, **more):
    return Reply(calls=[("answer", {"text": text, **more})])


def is_analyst(request):
    return "run_sql" in str(request.get("tools"))


def querying(sql):
    """Runs the query, and then answers, for any number of questions."""

    def reply(request):
        if request["messages"][-1]["role"] != "tool":
            return query(sql)
        (result,) = told(request)
        first = result["rows"][:1] if isinstance(result, dict) else []
        return f"It starts with {' and '.join(map(str, first[0][:2]))}." if first else "Nothing."

    return reply


def told(request):
    """The results of the last turn's calls, parsed if they are JSON."""
    texts = []
    for message in request["messages"]:
        texts = [*texts, message["content"]] if message["role"] == "tool" else []
    return [json.loads(text) if text.startswith("{") else text for text in texts]
