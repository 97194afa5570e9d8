"""Stands in for a small model under a grammar, by taking the first choice at every turn."""

from re import _constants as op
from re import _parser


def first_match(pattern):
    return _text(_parser.parse(pattern))


def _text(parts):
    text = ""
    for kind, value in parts:
        if kind is op.LITERAL:
            text += chr(value)
        elif kind is op.IN:
            text += _text(value[:1])
        elif kind is op.BRANCH:
            text += _text(value[1][0])
        elif kind is op.SUBPATTERN:
            text += _text(value[3])
        elif kind is op.MAX_REPEAT:
            text += _text(value[2]) * value[0]
    return text


def within_grammar(request):
    field = request["response_format"]["json_schema"]["schema"]["properties"]["sql"]
    return {"sql": first_match(field["pattern"]) if "pattern" in field else "I can't"}
