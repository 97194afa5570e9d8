"""Reads what a question groups by."""

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.words import stems
from scoregraph.graphs.analyst.guided.english.filters import date_field_for, equality_term
from scoregraph.graphs.analyst.guided.english.sentence import IDENTIFIER_WORDS, Item, Sentence


def read_groups(s: Sentence) -> None:
    for cue in s.each("by", "each", "per"):
        _read_group(cue, s)
    for cue in s.each("every"):
        if not any(getattr(group.value, "unit", None) == cue.value for group in s.each("group")):
            as_group(cue, s)
        else:
            s.drop(cue)
    for cue in s.each("trend"):
        if s.time_group() or s.first("step"):
            s.drop(cue)
        else:
            cue.value = _default_grain(cue, s)
            as_group(cue, s)


def terms_of(item: Item, s: Sentence) -> list[a.Term]:
    """The terms to show for a noun or grain. A table is shown by its label columns."""
    if item.kind != "noun":
        return [*filter(None, [_grain(item, s)])]
    if item.table:
        return _table_terms(item.table, item, s)
    names = s.view.labels_of(item.fields[0].table.name)
    if linked := _linked_names(item, s):
        return linked
    if len(names) == 2 and set(names) <= set(item.fields):
        return [*names]
    field = s.pick(item, lambda f: f.role != "key" or "id" in item.word)
    timed = field.kind == "date" and len(str(field.column.high)) > 10 and "time" not in item.word
    grouped = s.first("measure", "by", "each", "per", "group") or s.ranks_counts
    return [a.Grain(field, "day") if timed and grouped else field]


def _table_terms(table: str, item: Item, s: Sentence) -> list[a.Term]:
    named = s.view.labels_of(table) or [f for f in item.fields if not f.is_measure][:1]
    key = s.view.key_of(table)
    # People know a row by its reference number, which may not be its key.
    references = (
        f
        for f in s.view.of_table(table)
        if f.role == "key" and f.kind == "text" and f.column.unique and not s.view.parent_of(f)
    )
    return [*named] or [*dict.fromkeys(filter(None, [key, next(references, None)]))]


def _linked_names(item: Item, s: Sentence) -> list[a.Term]:
    """The names for a column that links to its own table, or is one of two links to another."""
    link = item.fields[0]
    parent = s.view.parent_of(link)
    if not parent or IDENTIFIER_WORDS & stems(item.word) or not (key := s.view.key_of(parent)):
        return []
    is_own = link in s.view.self_links
    links = (
        k
        for k in s.view.profile.links
        if (k.table, *k.columns) == (link.table.name, link.column.name)
    )
    if not (is_own or s.view.has_parallel_link(link)) or key.column.name not in next(
        (k.parent_columns for k in links), ()
    ):
        return []
    names = [s.view.looked_up(link, name) for name in s.view.labels_of(parent)]
    return [*names] if is_own or not names else [link, *names]


def _grain(item: Item, s: Sentence) -> a.Term | None:
    """The item's grain of the date or, if the date lacks that detail, a separate column for it."""
    if not (field := date_field_for(item, s)):
        s.lack = "a column of dates"
        return None
    has_time = max(len(str(field.column.low)), len(str(field.column.high))) > 10
    if field.kind == "date" and (has_time or item.value != "hour"):
        return a.Grain(field, item.value)
    words = {item.value, "tim"} if item.value == "hour" else {item.value}
    own = next((f for f in s.view.of_table(field.table.name) if words & set(f.words)), None)
    if not own and item.value != "year":
        s.lack = f'a column for "{item.text}"'
        return None
    return (
        a.Grain(own, "time")
        if own and item.value == "hour" and own.kind == "text"
        else own or field
    )


def as_group(item: Item, s: Sentence, cue: Item | None = None) -> None:
    """Turns the item into a group.

    `beside` holds its other columns. `table` is kept, so that rows with the same name stay
    separate.
    """
    table, lead = item.table if item.kind == "noun" else None, (cue or item).lead
    if terms := terms_of(item, s):
        group = s.merge("group", terms[0], item, cue)
        group.beside, group.table, group.lead = terms[1:], table, lead


def _read_group(cue: Item, s: Sentence) -> None:
    target = _group_target(cue, s)
    sorts = cue.kind == "by" and any(
        i.start < cue.start and i.clause == cue.clause for i in s.each("sort")
    )
    if cue.kind == "by" and (sorts or _is_ranking_key(cue, target, s)):
        cue.kind = "key"
    elif not target or (
        cue.kind == "by" and cue.follows_verb and target.table and target.word.endswith("s")
    ):
        is_pair = (first := s.next(cue, "filter")) and cue.kind == "each" and equality_term(first)
        cue.kind = "versus" if is_pair else cue.kind
        s.drop(None if is_pair else cue)  # "paid by card", "owned by students"
    else:
        _group_by_each(cue, target, s)


def _group_target(cue: Item, s: Sentence) -> Item | None:
    target = s.next(
        cue, "noun", "grain", "every", over=["distinct"] + ["filter"] * (cue.kind != "by")
    )
    head = s.next(target, "noun", "grain") if target and target.table else None
    if head and not head.lead and not head.is_number:  # "by film category"
        s.drop(target)
        target = head
    return target


def _group_by_each(cue: Item, target: Item, s: Sentence) -> None:
    """Groups by the target and by what is listed after it: "by region, product and year"."""
    s.drop(s.next(cue, "distinct"))
    more = [target]
    for other in s.items[s.items.index(target) + 1 :]:
        listed = other.lead == ("and",) or (
            not other.lead and other.clause == more[-1].clause + 1 and cue.kind == "by"
        )
        if not listed or other.kind not in ("noun", "grain") or other.is_number:
            break
        more.append(other)
    for n, item in enumerate(more):
        if item in s.items:
            as_group(item, s, None if n else cue)


def _is_ranking_key(cue: Item, target: Item | None, s: Sentence) -> bool:
    ranks = s.first("top", "extreme")
    if not target:
        return bool(
            s.next(cue, "measure", "share", "change", "rate", over=["filter"])
            or s.next(cue, "extreme")
        )
    has_subject = any(
        noun.start < cue.start
        for noun in s.each("noun", "grain")
        if not noun.is_number or noun.table
    )
    counts = target.is_plural and (target.table or (s.first("top") and target.kind == "noun"))
    is_amount = target.is_number and target.fields[0].role == "amount" and not s.first("measure")
    return bool((ranks and target.is_number) or (has_subject and ((ranks and counts) or is_amount)))


def _default_grain(cue: Item, s: Sentence) -> str:
    field = date_field_for(cue, s)
    periods = [
        p for i in s.each("filter") if isinstance(i.value, a.During) for p in i.value.periods
    ]
    ends = [str(end) for period in periods for end in (period.first, period.last) if end]
    if len(ends) < 2:
        ends = [str(field.column.low), str(field.column.high)] if field else []
    if not field or field.kind != "date" or "None" in ends:
        return "year"
    first, last = min(ends), max(ends)
    return (
        "day"
        if first[:7] == last[:7]
        else "year"
        if int(last[:4]) - int(first[:4]) > 5
        else "month"
    )
