"""Says in plain words what a query computes. The words come from its SQL alone."""

from sqlglot import exp

_ENGLISH = {
    "sum": "the total of {}", "avg": "the average of {}", "median": "the median of {}",
    "max": "the highest {}", "min": "the lowest {}", "count": "the number of {} values",
    "distinct": "different {}", "rows": "the number of rows", "star": "every column",
    "eq": "{} is {}", "neq": "{} is not {}", "gt": "{} is above {}", "gte": "{} is at least {}",
    "lt": "{} is below {}", "lte": "{} is at most {}", "like": "{} matches {}", "is": "{} is {}",
    "ilike": "{} matches {}", "from_date": "{} is from {}", "before_date": "{} is before {}",
    "and": "{} and {}", "or": "{} or {}", "in": "{} is among {}", "not_in": "{} is not among {}",
    "between": "{} is from {} to {}", "not": "it is false that {}", "null": "empty",
    "union": "{}, together with {}", "intersect": "{}, if also among {}", "except": "{}, except {}",
    "from": "{} in {}", "join": " joined with ", "where": ", where {}", "group": ", for each {}",
    "having": ", if {}", "order": ", sorted by {}", "desc": "{} from high to low",
    "rowid": "position in the file", "abs": "the size of {}", "sub": "{} minus {}",
    "div": "{} divided by {}", "mul": "{} times {}", "add": "{} plus {}", "if": "{} where {}",
    "limit": ", keeping the first {}", "list": ", ", "sentence": "Computed: {}.",
}  # fmt: skip
_CHINESE = {
    "sum": "{}的总和", "avg": "{}的平均值", "median": "{}的中位数", "max": "{}的最大值",
    "min": "{}的最小值", "count": "{}的个数", "distinct": "不同的{}",
    "rows": "行数", "star": "所有列",
    "eq": "{}为{}", "neq": "{}不为{}", "gt": "{}大于{}", "gte": "{}不小于{}", "lt": "{}小于{}",
    "lte": "{}不大于{}", "like": "{}匹配{}", "is": "{}为{}", "ilike": "{}匹配{}",
    "from_date": "{}不早于{}", "before_date": "{}早于{}", "and": "{}且{}", "or": "{}或{}",
    "in": "{}属于{}", "not_in": "{}不属于{}", "between": "{}介于{}和{}之间",
    "not": "并非{}", "null": "空",
    "union": "{}，加上{}", "intersect": "{}，且同时属于{}", "except": "{}，除去{}",
    "from": "{1}中的{0}", "join": "关联", "where": "，条件是{}", "group": "，按{}分组",
    "having": "，要求{}", "order": "，按{}排序", "desc": "{}从高到低", "limit": "，取前{}行",
    "rowid": "在文件中的位置", "abs": "{}的绝对值", "sub": "{}减{}", "div": "{}除以{}",
    "mul": "{}乘{}", "add": "{}加{}", "if": "满足{1}的{0}",
    "list": "、", "sentence": "计算方式：{}。",
}  # fmt: skip


def method(query: exp.Query, language: str) -> str:
    speaker = _Speaker(query, language)
    return speaker.say("sentence", query)


def phrase(node: exp.Expr, query: exp.Query, language: str) -> str:
    return _Speaker(query, language).words(node)


def _is_nothing(case: exp.Case) -> bool:
    """Whether the rows that fail its one test add nothing."""
    return not case.this and case.args.get("default") in (None, exp.convert(0), exp.null())


class _Speaker:
    def __init__(self, query: exp.Query, language: str) -> None:
        self._forms = _CHINESE if language == "zh" else _ENGLISH
        self._named = {
            a.this: a.alias for a in query.find_all(exp.Alias) if not a.find(exp.AggFunc)
        }

    def say(self, form: str, *parts: exp.Expr | str) -> str:
        return self._forms[form].format(
            *(p if isinstance(p, str) else self.words(p) for p in parts)
        )

    def words(self, node: exp.Expr) -> str:
        match node:
            case _ if node in self._named and not isinstance(node, exp.Column):
                return self._named[node].replace("_", " ")
            case exp.Select():
                return self._select(node)
            case exp.Subquery() | exp.Paren():
                return f"({self.words(node.this)})"
            case exp.Column(name="rowid"):
                return self.say("rowid")
            case exp.Column():
                return node.name.replace("_", " ")
            case exp.Literal() | exp.Table():
                return node.name
            case exp.Count(this=exp.Star()):
                return self.say("rows")
            case exp.Case() if len(tests := node.args["ifs"]) == 1 and _is_nothing(node):
                return f"({self.say('if', tests[0].args['true'], tests[0].this)})"
            case exp.Distinct():
                return self.say("distinct", self._list(node.expressions))
            case exp.Not(this=exp.In() as test):
                return self._among("not_in", test)
            case exp.In():
                return self._among("in", node)
            case exp.Between():
                return self.say("between", node.this, node.args["low"], node.args["high"])
            case exp.Ordered(this=key):
                return self.say("desc", key) if node.args.get("desc") else self.words(key)
            case exp.GTE() | exp.LT() if node.expression.is_string:
                form = "from_date" if isinstance(node, exp.GTE) else "before_date"
                return self.say(form, node.this, node.expression)
            case _ if node.key in self._forms and not node.args.get("negate"):
                return self.say(node.key, *filter(None, (node.this, node.expression)))
            case exp.Alias() | exp.Cast() | exp.Round() | exp.Lower() | exp.Nullif():
                return self.words(node.this)
        return node.sql()

    def _select(self, select: exp.Select) -> str:
        shown = self._list(select.selects)
        text = self.say("distinct", shown) if select.args.get("distinct") else shown
        sources = [
            part.this for part in (select.args.get("from_"), *select.args.get("joins", [])) if part
        ]
        text = self.say("from", text, self._forms["join"].join(map(self.words, sources)))
        for name in ("where", "group", "having", "order", "limit"):
            if clause := select.args.get(name):
                text += self.say(name, self._list(list(clause.iter_expressions())))
        return text

    def _among(self, form: str, test: exp.In) -> str:
        return self.say(form, test.this, test.args.get("query") or self._list(test.expressions))

    def _list(self, nodes: list[exp.Expr]) -> str:
        return self._forms["list"].join(map(self.words, nodes))
