"""The guided way's own messages, in English and Chinese."""

_TEMPLATES = {
    "lack": (
        "The data can't answer that: it lacks {}. The nearest columns are: {}.",
        "这份数据无法回答该问题：缺少 {}。最接近的列：{}。",
    ),
    "withheld": (
        "No query could be trusted to answer that: {}. Try it in other words, or in parts.",
        "没有得到可信的查询：{}。请换一种说法，或分开提问。",
    ),
    "reading": ("Reading {}: {} {}", "理解{}：{}{}"),
    "choose": ("Which do you mean?", "您指的是哪一种？"),
    "whole": ('Taken as "{}".', "理解为“{}”。"),
    "which": ('Which does "{}" mean?', "“{}”指的是哪一个？"),
}
_IN_CHINESE = {
    "nothing in the data matches ": "数据中找不到",
    "the question can be read in two ways": "问题有两种理解",
    "only the model's own query answers it": "只有模型自己写的查询给出了结果",
    "it was translated": "问题经过了翻译",
    "it makes no use of ": "查询没有用到",
    "a column of dates, for": "日期列：",
    "a column of dates": "日期列",
    "a column for": "对应的列",
    "a value": "取值",
}


def render(template: str, language: str, *parts: str) -> str:
    """Fills in the named template, in English or Chinese."""
    return translated(_TEMPLATES[template][language == "zh"].format(*parts), language)


def translated(text: str, language: str) -> str:
    for english, chinese in _IN_CHINESE.items() if language == "zh" else ():
        text = text.replace(english, chinese)
    return text
