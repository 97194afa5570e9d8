"""Answers "what does this column or term mean?" from the glossary, documents and the profile."""

import re

from scoregraph import Context
from scoregraph.core.memory.passages import sentences
from scoregraph.core.memory.terms import terms
from scoregraph.graphs.analyst.question.words import name_words, stem
from scoregraph.graphs.analyst.view import Field, View

_ASKS = [
    r"what (?:does|do) (.+?) (?:mean|stand for|represent|refer to|contain|hold)\b.*",
    r"what(?: is|'s) (?:meant by|the (?:meaning|definition) of) (.+)",
    r"(?:define|describe|explain|meaning of) (.+)",
    r"what(?: is|'s) (?:in )?(the .+ (?:column|field))",
    r"(.+?)(?:是什么意思|什么意思|的含义|的定义|是指什么|指的是什么|代表什么|表示什么).*",
    r"(?:什么是|解释一下|解释)(.+)",
]
_ALL_COLUMNS = re.compile(
    r"(what|which) (are the )?(columns|fields)\b|有哪些(列|字段)", re.IGNORECASE
)
_EVERYTHING = "*"


def term_asked(question: str, view: View) -> str | None:
    question = question.strip(" ?？.。")
    if _ALL_COLUMNS.search(question):
        return _EVERYTHING
    for form in _ASKS:
        if found := re.fullmatch(form, question, re.IGNORECASE):
            term = re.sub(
                r"\b(the|column|field|term|word)\b|这一?列|字段|[\"'`“”]", "", found[1]
            ).strip()
            if term.lower() in ("data", "this data", "file", "this file", "table", "dataset"):
                return _EVERYTHING
            return term if len(term.split()) <= 4 else None
    # "What is churn?" asks for a meaning only if there is nothing of that name to compute.
    found = re.fullmatch(r"what(?: is|'s| are) (?:an? )?(.+)", question, re.IGNORECASE)
    defined = found and any(_key(term) == _key(found[1]) for term in view.glossary)
    return found[1] if found and defined else None


def bare_term(question: str, view: View) -> str | None:
    """The term in "What is churn?", if the data has no word of it."""
    found = re.fullmatch(r"what(?: is|'s| are) (?:an? )?([\w -]{1,40})\??", question, re.IGNORECASE)
    columns = {word for field in view.fields.values() for word in field.words}
    return found[1] if found and not columns & set(_key(found[1])) else None


async def quotes(term: str, context: Context) -> list[str]:
    """What the user's documents say of the term, word for word and with the place."""
    if not (wanted := set(terms(term))) or not context._scope.lease:
        return []
    found = []
    for entry in await context.memory.search(f"What does {term} mean?", kinds=["document"]):
        said = [s for s in sentences(entry.text) if wanted <= set(terms(s))][:2]
        under_heading = wanted <= set(terms((entry.place or "").rpartition(" > ")[2]))
        if said := sentences(entry.text)[:2] if under_heading else said:
            found.append((entry, f"{' '.join(said)} [{entry.citation}]"))
    if found := found[:2]:
        await context.memory.use(entry for entry, _ in found)
    return [quote for _, quote in found]


def explain(term: str, view: View, quoted: list[str], chinese: bool) -> str:
    fields = list(view.fields.values())
    if term == _EVERYTHING:
        return " ".join(
            f"{table.name}: {', '.join(f'{c.label} ({c.kind})' for c in table.columns)}."
            for table in view.profile.tables
        )
    key = _key(term)
    meanings = [f"{name}: {text}" for name, text in view.glossary.items() if _key(name) == key]
    named = [f for f in fields if key in (_key(f.label), f.words) and not f.formula]
    if not (named or meanings):
        named = [field for field in fields if key and set(key) <= set(field.words)]
    said = [m if m.endswith((".", "。")) else f"{m}." for m in meanings]
    said += [*quoted, *(_facts(field, chinese) for field in named[:3])]
    if not (meanings or quoted):
        if chinese:
            said.append(
                "术语表中没有它的定义，可用 --glossary 提供。"
                if named
                else f"数据和术语表中都没有“{term}”。"
            )
        elif named:
            said.append("No glossary defines it; you can give one with --glossary.")
        else:
            said.append(f'Neither the data\'s columns nor a glossary has "{term}".')
    return " ".join(said)


def _facts(field: Field, chinese: bool) -> str:
    column, table = field.column, field.table
    unit = f" ({column.unit})" if column.unit else ""
    examples = ", ".join(map(str, column.examples))
    if chinese:
        kind = {"number": "数值", "date": "日期", "text": "文本"}[column.kind]
        held = f"例如 {examples}" if column.low is None else f"范围从 {column.low} 到 {column.high}"
        sample = "" if table.complete else "（抽样）"
        return f"{column.label} 是 {table.name} 中的{kind}列{unit}，{held}{sample}。"
    kind = {"number": "numbers", "date": "dates", "text": "text"}[column.kind]
    held = f"from {column.low} to {column.high}"
    if column.low is None:
        held = f"with {column.distinct} different values, such as {examples}"
    sample = "" if table.complete else " in a sample"
    return f"{column.label} is a column of {kind}{unit} in {table.name}, {held}{sample}."


def _key(term: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in name_words(term))
