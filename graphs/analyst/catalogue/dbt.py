"""Reads descriptions, relationships and simple metrics from a dbt project's `manifest.json`."""

import re
from collections.abc import Iterator
from typing import Any

import sqlglot
from sqlglot import exp

from scoregraph.graphs.analyst.catalogue.entries import MAX_LENGTH, Entry

Node = dict[str, Any]

_TABLES = ("model", "seed", "snapshot", "source")
_FUNCTIONS = {
    "sum": "SUM({})",
    "average": "AVG({})",
    "min": "MIN({})",
    "max": "MAX({})",
    "median": "MEDIAN({})",
    "count": "COUNT({})",
    "count_distinct": "COUNT(DISTINCT {})",
}
_DIMENSION = re.compile(r"""\{\{\s*Dimension\(\s*['"](\w+?)__(\w+)['"]\s*\)\s*\}\}""")


class _Unsupported(Exception):
    """A metric that can't be loaded whole."""


def read_manifest(manifest: Node) -> tuple[list[Entry], list[str]]:
    """Returns the entries, and a sentence for each metric that is left out. Raises ValueError."""
    try:
        project = _Project(manifest)
        entries, skipped = [*project.descriptions(), *project.links()], []
        for metric in manifest.get("metrics", {}).values():
            try:
                entries += project.definitions(metric)
            except (_Unsupported, sqlglot.errors.SqlglotError) as error:
                skipped.append(f'The metric "{metric["name"]}" was not loaded: {error}.')
        return entries, skipped
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not a manifest as dbt writes one ({error!r}).") from None


class _Project:
    def __init__(self, manifest: Node) -> None:
        self._nodes: dict[str, Node] = {**manifest["nodes"], **manifest.get("sources", {})}
        self._tables = {id: n for id, n in self._nodes.items() if n["resource_type"] in _TABLES}
        self._models: list[Node] = list(manifest.get("semantic_models", {}).values())

    def descriptions(self) -> Iterator[Entry]:
        for node in self._tables.values():
            columns = node.get("columns", {}).items()
            parts = {_name(node): node, **{f"{_name(node)}.{name}": c for name, c in columns}}
            for term, part in parts.items():
                if text := " ".join((part.get("description") or "").split()):
                    yield Entry(kind="description", term=term, meaning=text[:MAX_LENGTH])

    def links(self) -> Iterator[Entry]:
        """Those that `relationships` tests check, and those between semantic models' entities."""
        for test in self._nodes.values():
            if (test.get("test_metadata") or {}).get("name") == "relationships":
                given = test["test_metadata"]["kwargs"]
                child, parent = (self._named(given[end], test) for end in ("model", "to"))
                if child and parent:
                    column = f"{child}.{given['column_name']}"
                    yield Entry(kind="link", term=column, meaning=f"{parent}.{given['field']}")
        entities = [
            (entity, f"{model['node_relation']['alias']}.{entity.get('expr') or entity['name']}")
            for model in self._models
            for entity in model["entities"]
        ]
        keys = {e["name"]: column for e, column in entities if e["type"] == "primary"}
        for entity, column in entities:
            if entity["type"] == "foreign" and entity["name"] in keys:
                yield Entry(kind="link", term=column, meaning=keys[entity["name"]])

    def _named(self, call: str, test: Node) -> str | None:
        """The table that a `ref(...)` or a `source(...)` of the test names."""
        names = re.findall(r"""['"]([\w.-]+)['"]""", call)
        used = (self._tables.get(id) for id in test["depends_on"]["nodes"])
        return next((_name(node) for node in used if node and node["name"] in names), None)

    def definitions(self, metric: Node) -> list[Entry]:
        """The metric, under its name and under its label."""
        if metric.get("type") != "simple":
            raise _Unsupported("only simple metrics are")
        model, measure = self._measure(metric)
        if measure["agg"] not in _FUNCTIONS or measure.get("non_additive_dimension"):
            raise _Unsupported(f"its aggregation is not a plain {', '.join(_FUNCTIONS)}")
        table, of = model["node_relation"]["alias"], str(measure.get("expr") or measure["name"])
        is_count = of == "1" and measure["agg"] in ("sum", "count")
        meaning = "COUNT(*)" if is_count else _FUNCTIONS[measure["agg"]].format(_on(table, of))
        meaning += f" FROM {table}" * is_count
        filters = (metric.get("filter"), (metric["type_params"].get("measure") or {}).get("filter"))
        conditions = [
            self._condition(each["where_sql_template"])
            for given in filter(None, filters)
            for each in given["where_filters"]
        ]
        meaning += f" WHERE {exp.and_(*conditions).sql()}" if conditions else ""
        terms = {t.lower(): t for t in (metric["name"].replace("_", " "), metric.get("label")) if t}
        return [
            Entry(kind="definition", term=term, meaning=meaning, layout={table: []})
            for term in terms.values()
        ]

    def _measure(self, metric: Node) -> tuple[Node, Node]:
        given = metric["type_params"]
        for model in self._models:
            if own := given.get("metric_aggregation_params"):
                if own["semantic_model"] == model["name"]:
                    expr = own.get("expr") or given.get("expr")
                    return model, {**own, "name": metric["name"], "expr": expr}
                continue
            for measure in model["measures"]:
                if measure["name"] == given["measure"]["name"]:
                    return model, measure
        raise _Unsupported("its measure is in no semantic model")

    def _condition(self, template: str) -> str:
        def column(found: re.Match[str]) -> str:
            for model in self._models:
                own = {e["name"] for e in model["entities"] if e["type"] != "foreign"}
                for each in model["dimensions"]:
                    if each["name"] == found[2] and found[1] in {*own, model.get("primary_entity")}:
                        sql = _on(model["node_relation"]["alias"], each.get("expr") or found[2])
                        return sql if re.fullmatch(r"[\w.]+", sql) else f"({sql})"
            return found[0]

        if "{{" in (condition := _DIMENSION.sub(column, template)):
            raise _Unsupported("its filter is on more than plain dimensions")
        return condition


def _name(node: Node) -> str:
    """The table's name in the database."""
    return str(node.get("alias") or node.get("identifier") or node["name"])


def _on(table: str, sql: str) -> str:
    expression = sqlglot.parse_one(sql)
    for column in expression.find_all(exp.Column):
        column.set("table", exp.to_identifier(table))
    return expression.sql()
