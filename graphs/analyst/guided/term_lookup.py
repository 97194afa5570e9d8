"""Answers "what does this column or term mean?" from the glossary, documents and the profile."""

import re

from scoregraph import Context
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.words import name_words, stem
from scoregraph.graphs.analyst.guided import exploration
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.text import sentences, terms

_QUESTION_PATTERNS = [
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
EVERYTHING = "*"


async def term_asked(question: str, workspace: Workspace, context: Context) -> str | None:
    """Returns the term whose meaning is asked for, EVERYTHING for a summary, or None."""
    question = question.strip(" ?？.。")
    if _ALL_COLUMNS.search(question) or exploration.asks_summary(question):
        return EVERYTHING
    for pattern in _QUESTION_PATTERNS:
        if found := re.fullmatch(pattern, question, re.IGNORECASE):
            term = re.sub(r"\b(the|column|field|term|word)\b|这一?列|字段|[\"'`“”]", "", found[1])
            changes = re.search(r"(?i)\b(why|drop|rise|change|fall)\b", term)
            return term.strip() if len(term.split()) <= 4 and not changes else None
    # "What is churn?" asks for a meaning only if the data has nothing of that name to compute.
    if not (found := re.fullmatch(r"what(?: is|'s| are) (?:an? )?([\w -]{1,40})", question, re.I)):
        return None
    if any(_stems(term) == _stems(found[1]) for term in workspace.reader.definitions):
        return found[1]
    columns = {word for field in workspace.view.fields.values() for word in field.words}
    is_computable = columns & set(_stems(found[1]))
    return found[1] if not is_computable and await quotes(found[1], context) else None


async def quotes(term: str, context: Context) -> list[str]:
    """Returns what the user's documents say about the term, verbatim and with citations."""
    if not (wanted := set(terms(term))) or not context.is_stored:
        return []
    found = []
    for entry in await context.memory.search(f"What does {term} mean?", kinds=["document"]):
        matching = [s for s in sentences(entry.text) if wanted <= set(terms(s))][:2]
        under_heading = wanted <= set(terms((entry.place or "").rpartition(" > ")[2]))
        if matching := sentences(entry.text)[:2] if under_heading else matching:
            found.append((entry, f"{' '.join(matching)} [{entry.citation}]"))
    if found := found[:2]:
        await context.memory.use(entry for entry, _ in found)
    return [quote for _, quote in found]


def explain(term: str, workspace: Workspace, quoted: list[str], chinese: bool) -> str:
    """Words the answer from the term's definitions, the quotes and the matching columns."""
    fields, key = list(workspace.view.fields.values()), _stems(term)
    defined = workspace.reader.definitions.items()
    meanings = [f"{name}: {text}" for name, text in defined if _stems(name) == key]
    named = [f for f in fields if key in (_stems(f.label), f.words) and not f.formula]
    if not (named or meanings):
        named = [field for field in fields if key and set(key) <= set(field.words)]
    paths = [f"{field.table.name}.{field.column.name}" for field in named[:3]]
    paths += [name for name in workspace.view.table_words if _stems(name) == key]
    meanings += filter(None, map(workspace.descriptions.get, paths))
    parts = [m if m.endswith((".", "。")) else f"{m}." for m in meanings]
    parts += [*quoted, *(_describe_column(field, chinese) for field in named[:3])]
    if not (meanings or quoted):
        parts.append(_not_defined(term, bool(named), chinese))
    return " ".join(parts)


def _not_defined(term: str, is_column: bool, chinese: bool) -> str:
    if chinese:
        return (
            "术语表中没有它的定义，可用 --glossary 提供。"
            if is_column
            else f"数据和术语表中都没有“{term}”。"
        )
    if is_column:
        return "No glossary defines it; you can give one with --glossary."
    return f'Neither the data\'s columns nor a glossary has "{term}".'


def _describe_column(field: Field, chinese: bool) -> str:
    column, table = field.column, field.table
    unit = f" ({column.unit})" if column.unit else ""
    examples = ", ".join(map(str, column.examples))
    if chinese:
        kind = {"number": "数值", "date": "日期", "text": "文本"}[column.kind]
        value_range = (
            f"例如 {examples}" if column.low is None else f"范围从 {column.low} 到 {column.high}"
        )
        sample = "" if table.complete else "（抽样）"
        return f"{column.label} 是 {table.name} 中的{kind}列{unit}，{value_range}{sample}。"
    sample = "" if table.complete else ", in a sample"
    return (
        f"{column.label} is a column of {table.name}: {exploration.describe_field(field)}{sample}."
    )


def _stems(term: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in name_words(term))
