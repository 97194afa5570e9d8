"""Rules that find the facts that a new one contradicts, for `Memory.add`, which asks no model.

Two facts with the same topic contradict each other. Only single-valued attributes get a topic: a
second allergy doesn't replace the first. Most must also be given a value, which is a name or a
number: "I work at Acme" names an employer, and "I work at night" doesn't.
"""

import re

from scoregraph.core.memory.terms import terms

_OPENER = re.compile(
    r"^(?:(?:hi|hello|hey|actually|also|and|but|by the way|btw|fyi|oh|no|well|update|correction"
    r"|now|these days)\b[\s,:!]*|(?:你好|其实|对了|另外|现在)[，,]?)+",
    re.I,
)
_NEGATION = re.compile(
    r"\b(?:no longer|any ?more|stopped|quit|gave up|don't|do not|not|never)\b|不再|已经不|不", re.I
)
_FILLER = re.compile(
    r"\b(?:now|just|recently|currently|actually|really|still)\s|现在|已经|刚|最近", re.I
)
_VALUE = r"\s*(?:the )?(?-i:[^a-z\s]|\S+@)"
_TOPIC_PATTERNS = {
    "name": rf"(?:my name is|i(?:'m| am) called|call me){_VALUE}|我叫|叫我|我的名字",
    "home": r"(?:i|we)(?:'ve| have|'m| am)? (?:no longer |don't )?(?:live|living|based|moved|"
    rf"relocated) (?:in|to|from)\b{_VALUE}|我们?不?(?:住在|搬到|搬去|家在)",
    "employer": rf"i(?:'m| am)? (?:no longer |started )?work(?:ing)? (?:at|for)\b{_VALUE}"
    r"|我在.{1,20}(?:工作|上班)",
    "job": r"i work as\b|my job is|我的?(?:职业|工作)是",
    "age": r"i(?:'m| am| turned) \d+(?: years|\W*$| now)|我(?:今年)?\d+岁",
    "diet": r"i(?:'m| am| became| went)(?: not| no longer)?(?: an?)? "
    r"(?:vegan|vegetarian|pescatarian)",
    "marriage": r"i(?:'m| am| got)(?: not| no longer)? (?:married|single|divorced|engaged)\b",
    "car": r"i drive an? |my car is an? ",
}
_MY_THING_IS = re.compile(
    r"(?:my|our) (?:new |current )?(?P<thing>[\w' -]{1,40}?) (?:is|has changed to|changed to) "
    rf"(?:called |named )?(?P<value>{_VALUE})?"
    r"|我的?(?P<wu>(?:最喜欢的)?[^，。是叫]{1,10})(?:是|改成|换成|叫)",
    re.I,
)
_PREFERENCE = re.compile("favou?rite|preferred|最喜欢")
_SINGLE_VALUED = re.compile(
    r"\b(?:name|address|e-?mail|phone|number|birthday|city|town|country|zone|"
    r"timezone|language|budget|deadline|size|title|role|team|manager|boss|office|currency|editor|"
    r"salary|rent|goal|doctor|dentist|code)$|名字|地址|邮箱|电话|手机|生日|预算|老板|经理|号码"
)
_FEELING = re.compile(
    r"i (?:no longer |don't |do not )?(?:like|love|enjoy|hate|dislike|can't stand) (.+)"
    r"|我不?再?很?(?:喜欢|讨厌|爱)(.+)",
    re.I,
)


def topic_of(fact: str) -> str | None:
    """Return the single-valued attribute that a fact is about, or None."""
    text = _FILLER.sub("", _OPENER.sub("", fact.replace("’", "'"))).strip()
    text = re.sub(r"(?i)^(?:the )?user(?:'s)?\b", lambda m: "my" if "'" in m[0] else "i", text)
    text = re.sub(r"^i (?:is|has)\b", "i am", re.sub(r"^i (\w{3,})s\b", r"i \1", text))
    for topic, pattern in _TOPIC_PATTERNS.items():
        if re.match(pattern, text, re.I):
            return topic
    if mine := _MY_THING_IS.match(text):
        thing, has_value = (mine["thing"] or mine["wu"]).lower(), mine["value"] or mine["wu"]
        if _PREFERENCE.search(thing) or (has_value and _SINGLE_VALUED.search(thing)):
            return " ".join(terms(thing.replace("favourite", "favorite")))
    if feeling := _FEELING.match(text):
        return "feeling about " + " ".join(terms(_NEGATION.sub("", feeling[1] or feeling[2])))
    return None


def negates(new: str, old: str) -> bool:
    """Whether one fact negates the other, as "I no longer smoke" negates "I smoke"."""
    is_opposite = bool(_NEGATION.search(new)) != bool(_NEGATION.search(old))
    return is_opposite and _claim(new) == _claim(old)


def _claim(fact: str) -> tuple[list[str], list[str]]:
    """A fact's subject, which is often no keyword, and its keywords in order."""
    bare = _NEGATION.sub("", _OPENER.sub("", fact))
    return re.findall("^[a-z]+", bare.lower()), [term for term in terms(bare) if term != "again"]
