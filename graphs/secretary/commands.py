"""Parses a command. Where no strong model reads the other messages, common phrases stand in."""

import re

from scoregraph.graphs.secretary.state import Command, Priority

_ID = r"(?:todo|task|item|number|no\.|任务|待办)?\s*#?\s*(?P<target>\d{1,9})(?!\d)"
_MORE = r"\s*(?:[:：,，]\s*(?P<text>.*)|[.。!]?)"
_SHORT = re.compile(
    r"/?(idea|clarify|dispatch|decide|status|report|help)\s*(?:[:：]\s*(.*))?", re.I | re.S
)
_POLITE = re.compile(r"^(?:(?:please|can you|could you|ok|okay|now|go ahead and)[\s,]+|请)+", re.I)
_OPTION = {
    "approve": "approve|allow|yes|ok|批准|同意",
    "reject": "reject|deny|refuse|no|拒绝",
    "accept": "accept|验收通过|验收|接受",
    "redo": "redo|retry|重做",
    "drop": "drop|放弃",
}
_FORMS = {
    "clarify": rf"(?:clarify|refine|flesh out|spell out|澄清|细化)\s*{_ID}{_MORE}",
    "dispatch": rf"(?:dispatch|start|run|do|execute|send out|hand off|assign|派发|分派"
    rf"|执行)\s*{_ID}"
    rf"(?:(?:\s+(?:to|with)\b|给|[:：])\s*(?P<text>[\w-]+))?[.。!?]?",
}
_PHRASES = {
    "report": r"(?:(?:give|show|send) me |make |write )?(?:an? |the |my |your )?report[.?!]?"
    r"|what(?:'s| is| has been| did you get| have you) (?:done|finished|ready)\b.{0,20}"
    r"|汇报.{0,4}|报告",
    "status": r"(?:what(?:'s| is) the |show (?:me )?(?:the )?|any )(?:status|progress)"
    r"(?: (?:of|on) .{1,30})?\W*"
    r"|how(?:'s| is| are) (?:it|things|everything|todo \d+|my \w+) (?:going|coming).{0,10}"
    r"|(?:list|show(?: me)?|what are|what(?:'s| is) on) (?:all )?(?:my |the )?"
    r"(?:todos?|to-dos?|tasks|list).{0,10}"
    r"|.{0,4}(?:进度|状态|进展)(?:如何|怎么?样了?|[吗呢])?\W*",
    "idea": r"(?:(?:i (?:have|had|got) an idea|new (?:idea|todo|task)|todo|remind me to|note down"
    r"|add(?: an?)? (?:todo|task|idea)(?: to)?)\b|想法|我有个想法|记一下)"
    r"\s*[:：,，]?\s*(?P<text>.+)",
    "help": r"(?:hi|hello|hey|thanks|thank you|yes|no|ok|okay|你好|谢谢)\W*|what can you do\W*",
}


def read(text: str) -> Command | None:
    """Return the command, if the text is a short form, or a verb with a todo's or decision's id."""
    text = text.strip()
    if short := _SHORT.fullmatch(text):
        verb, rest = short[1].lower(), (short[2] or "").strip()
        if verb == "idea":
            return Command(verb="idea", text=rest)
        target, *more = re.split(r"(?<!\s)\s*+[:：]\s*", rest, maxsplit=1)
        return _command(verb, target, "".join(more))
    text = _POLITE.sub("", text)
    for option, words in _OPTION.items():
        target = r"(?:decision|todo|task|决定|任务)?\s*#?(?P<target>d?\d{1,9})"
        if found := re.fullmatch(rf"(?:{words})(?: to)?\s*{target}{_MORE}", text, re.I | re.S):
            return _command("decide", found["target"], f"{option}:{found['text'] or ''}")
    return _first_match(_FORMS, text)


def read_phrase(text: str) -> Command | None:
    """Return the command, if the text is one of the common phrases."""
    return _first_match(_PHRASES, _POLITE.sub("", text.strip()))


def option_of(text: str) -> tuple[str, str]:
    """Return the option that a decision's text names, and the words after it."""
    word, *more = re.split(r"(?<!\s)\s*+[:：]\s*", text.strip(), maxsplit=1)
    named = (name for name, words in _OPTION.items() if re.fullmatch(words, word, re.I))
    return next(named, word.lower()), "".join(more)


def priority_of(idea: str) -> Priority:
    if re.search(r"(?i)\b(?:low priority|not urgent|no rush|some ?day)\b|不急|不紧急", idea):
        return "low"
    return "high" if re.search(r"(?i)\b(?:urgent|asap|high priority)|紧急|尽快", idea) else "normal"


def _first_match(forms: dict[str, str], text: str) -> Command | None:
    for verb, form in forms.items():
        if found := re.fullmatch(form, text, re.I | re.S):
            return _command(verb, found.groupdict().get("target"), found.groupdict().get("text"))
    return None


def _command(verb: str, target: str | None, text: str | None) -> Command:
    target = (target or "").lstrip("#").lower() or None
    return Command.model_validate({"verb": verb, "target": target, "text": (text or "").strip()})
