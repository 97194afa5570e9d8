"""Message templates for what a query computes, and a description of a model's SQL in them."""

import re

from sqlglot import exp

# Each template in English and in Chinese.
_TEMPLATES = {
    "sum": ("the total {}", "{}的总和"), "avg": ("the average {}", "{}的平均值"),
    "median": ("the median {}", "{}的中位数"), "max": ("the highest {}", "{}的最大值"),
    "min": ("the lowest {}", "{}的最小值"), "values": ("the number of {} values", "{}的个数"),
    "stddev": ("the standard deviation of {}", "{}的标准差"), "count": ("count", "数量"),
    "percentile": ("the {1} percentile of {0}", "{0}的{1}分位数"),
    "corr": ("the correlation of {} and {}", "{}与{}的相关系数"),
    "different": ("the number of different {} values", "不同{}的个数"),
    "distinct": ("different {}", "不同的{}"), "rows": ("the number of rows", "行数"),
    "star": ("every column", "所有列"), "per": ("{} per {}", "每个{1}的{0}"),
    "part": ("each one's share of {}", "各组在{}中的占比"),
    "during": ("{} {}", "{1}的{0}"), "if": ("{} where {}", "满足{1}的{0}"),
    "total": ("{} of all groups", "所有组的{}"), "running": ("{} so far", "累计的{}"),
    "previous": ("{} in the earlier period", "上期的{}"), "share": ("share", "占比"),
    "share of": ("share of {}", "{}的占比"), "growth": ("growth", "增长率"),
    "growth from": ("the growth from {} to {}", "从{}到{}的增长率"),
    "yearly growth": ("yearly growth", "年均增长率"), "change": ("change", "变化"),
    "margin": ("margin", "利润率"), "ratio": ("ratio", "比值"),
    "difference": ("difference", "差值"), "duration": ("{}s from {} to {}", "从{1}到{2}的{0}数"),
    "second": ("second", "秒"), "minute": ("minute", "分钟"), "hour": ("hour", "小时"),
    "weekday": ("weekday", "星期"), "day": ("day", "日"), "week": ("week", "周"),
    "month": ("month", "月"), "quarter": ("quarter", "季度"), "year": ("year", "年"),
    "eq": ("{} is {}", "{}为{}"), "neq": ("{} is not {}", "{}不为{}"), "is": ("{} is {}", "{}为{}"),
    "gt": ("{} is above {}", "{}大于{}"), "gte": ("{} is at least {}", "{}不小于{}"),
    "lt": ("{} is below {}", "{}小于{}"), "lte": ("{} is at most {}", "{}不大于{}"),
    "filled": ("{} is not empty", "{}不为空"),
    "like": ("{} matches {}", "{}匹配{}"), "empty": ("{} is empty", "{}为空"),
    "between": ("{} is from {} to {}", "{}介于{}和{}之间"), "in": ("{} is among {}", "{}属于{}"),
    "and": ("{} and {}", "{}且{}"), "or": ("{} or {}", "{}或{}"), "null": ("empty", "空"),
    "not": ("it is false that {}", "并非{}"), "linked": ("it has a row in {}", "在{}中有记录"),
    "union": ("{}, together with {}", "{}，加上{}"), "except": ("{}, except {}", "{}，除去{}"),
    "intersect": ("{}, if also among {}", "{}，且同时属于{}"), "from": ("{} in {}", "{1}中的{0}"),
    "where": (", where {}", "，条件是{}"), "group": (" for each {}", "，按{}分组"),
    "having": (", if {}", "，要求{}"), "order": (", sorted by {}", "，按{}排序"),
    "limit": (", keeping the first {}", "，取前{}行"), "within": (" in each {}", "（每个{}内）"),
    "desc": ("{} from high to low", "{}从高到低"), "asc": ("{} from low to high", "{}从低到高"),
    "add": ("{} plus {}", "{}加{}"), "sub": ("{} minus {}", "{}减{}"),
    "mul": ("{} times {}", "{}乘{}"), "div": ("{} divided by {}", "{}除以{}"),
    "pow": ("({}) to the power of {}", "({})的{}次方"), "abs": ("the size of {}", "{}的绝对值"),
    "gap": ("the gap between {} and {}", "{}与{}之差"),
    "other": ("a value from {}", "由{}算出的值"), "join": (" joined with ", "关联"),
    "list": (", ", "、"), "also": (" and ", "且"), "either": (" or ", "或"),
    "sentence": ("Shows {}.", "计算方式：{}。"),
}  # fmt: skip
_VERBS = {"the total ": "Adds up ", "the average ": "Averages ", "the number of ": "Counts the "}
_ALIASES = {"ilike": "like", "count": "values"}
_CLAUSES = ("group", "where", "having", "order", "limit")


def render(language: str, template: str, *parts: str) -> str:
    """Fills in the named template, in English or Chinese."""
    return _TEMPLATES[template][language == "zh"].format(*parts)


def describe_query(query: exp.Query, language: str) -> str:
    """Returns the sentence that says what the query computes."""
    query = query.copy()
    for key in [*query.find_all(exp.Group, exp.Ordered)]:  # "GROUP BY 1" means the first column
        for place in (part for part in list(key.iter_expressions()) if part.is_int):
            if (select := key.parent_select) and 0 < place.to_py() <= len(select.selects):
                place.replace(select.selects[place.to_py() - 1].unalias().copy())
    return as_sentence(describe_expression(query, language), language)


def as_sentence(phrase: str, language: str) -> str:
    """Turns "the total revenue for each month" into "Adds up revenue for each month."."""
    phrase = phrase.replace("total total", "total")
    for opening, verb in _VERBS.items():
        rest = re.sub(f"^{opening}(?=for each )", "total ", phrase).removeprefix(opening)
        if (
            rest != phrase
            and " the " not in rest.partition(" for each ")[0].partition(", where")[0]
        ):
            return f"{verb}{rest}."
    return render(language, "sentence", phrase)


def describe_expression(node: exp.Expr, language: str) -> str:
    """Describes a SQL expression in words."""

    def fill(template: str, *parts: exp.Expr | list[exp.Expr]) -> str:
        return render(language, template, *map(join_all, parts))

    def join_all(nodes: exp.Expr | list[exp.Expr], separator: str = "list") -> str:
        nodes = nodes if isinstance(nodes, list) else [nodes]
        return render(language, separator).join(
            describe_expression(inner, language) for inner in nodes
        )

    match node:
        case exp.Select(args=args):
            sources = [part.this for part in (args.get("from_"), *args.get("joins", [])) if part]
            shown = (
                fill("distinct", node.selects) if args.get("distinct") else join_all(node.selects)
            )
            clauses = (fill(n, list(args[n].iter_expressions())) for n in _CLAUSES if args.get(n))
            return render(language, "from", shown, join_all(sources, "join")) + "".join(clauses)
        case exp.Subquery() | exp.Paren():
            return f"({join_all(node.this)})"
        case exp.Literal():
            return node.name
        case exp.Column() | exp.Table() if not node.is_star:
            return node.name.replace("_", " ")
        case exp.Count(this=exp.Star()):
            return fill("rows")
        case exp.Case(this=None) if len(tests := node.args["ifs"]) == 1:
            return f"({fill('if', tests[0].args['true'], tests[0].this)})"
        case exp.Distinct():
            return fill("distinct", node.expressions)
        case exp.In():
            return fill("in", node.this, node.args.get("query") or node.expressions)
        case exp.Between():
            return fill("between", node.this, node.args["low"], node.args["high"])
        case exp.Ordered():
            return fill("desc" if node.args.get("desc") else "asc", node.this)
        case exp.Alias() | exp.Cast() | exp.Round() | exp.Lower() | exp.Nullif() | exp.Coalesce():
            return join_all(node.this)
    return _describe_operation(node, language)


def _describe_operation(node: exp.Expr, language: str) -> str:
    """Describes an operator or function by its template or, if it has none, by its columns."""
    template, parts = _ALIASES.get(node.key, node.key), list(node.iter_expressions())
    if template in _TEMPLATES and _TEMPLATES[template][0].count("{}") == len(parts):
        text = render(language, template, *(describe_expression(part, language) for part in parts))
        return render(language, "not", text) if node.args.get("negate") else text
    columns = [describe_expression(c, language) for c in dict.fromkeys(node.find_all(exp.Column))]
    if columns and not node.is_star:
        return render(language, "other", render(language, "list").join(columns))
    return render(language, "star")
