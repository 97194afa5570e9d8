"""Tells questions from requests."""

import re


def is_question(text: str) -> bool:
    """Whether the text only asks for information. "Can you send it?" asks for an action."""
    polite = re.search(r"(?i)\b(can|could|would|will) you\b|please|请|帮|能不能|可以", text)
    return text.rstrip().endswith(("?", "？")) and not polite and not re.search(r"[.!。] ", text)
