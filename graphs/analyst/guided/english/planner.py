"""Assembles the plan from the items: what is shown, grouped, ranked and sorted."""

import re
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field, Plan
from scoregraph.graphs.analyst.guided.english import ranking
from scoregraph.graphs.analyst.guided.english.conditions import add_filters
from scoregraph.graphs.analyst.guided.english.filters import subject_table
from scoregraph.graphs.analyst.guided.english.grouping import terms_of
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence


def build_plan(s: Sentence) -> Plan:
    """Builds the plan, and removes the items that it uses. Any that remain are unplaced."""
    plan = Plan(subject_table(s))
    s.subjects = [noun.table for noun in s.each("noun") if noun.table and s.is_subject(noun)]
    _count_listed_rows(s)
    add_filters(plan, s)
    rank, sort = ranking.read_rank(s), ranking.read_sort(s)
    groups = list(s.each("group"))
    plan.measures = [term for item in s.each("measure") for term in (*item.beside, item.value)]
    nouns = _selected_nouns(
        plan, s, bool(plan.measures) and not (rank or plan.having or sort), rank
    )
    subject = [noun for noun in nouns if not noun.is_number or noun.table]
    numbers = [noun for noun in nouns if noun not in subject]
    _add_columns(plan, subject, numbers, groups, rank, s)
    _finish(plan, [*groups, *subject], sort, s)
    return plan


def _add_columns(
    plan: Plan,
    subject: list[Item],
    numbers: list[Item],
    groups: list[Item],
    rank: ranking.SortKey | None,
    s: Sentence,
) -> None:
    """Adds the groups, the nouns and the ranking to the plan."""
    listed = [term for noun in subject for term in terms_of(noun, s)]
    owners = {
        t.table.name for t in listed if isinstance(t, Field) and not isinstance(t.formula, a.Lookup)
    }
    # "Each customer's name" needs no second column for the customer.
    grouped = [term for g in groups if g.table not in owners for term in (g.value, *g.beside)]
    plan.dimensions = list(dict.fromkeys([*grouped, *listed]))
    _add_numbers(plan, numbers, owners, bool(rank), s)
    s.drop(*subject, *numbers, *groups, *s.each("measure"))
    only_groups = groups and not (plan.measures or listed or numbers or plan.having)
    if rank:
        within = _ranked_within(groups, grouped, listed)
        ranking.apply_rank(plan, rank, within, bool(listed or numbers), s)
    elif only_groups or (not plan.columns and any(a.find(plan.filters, a.Unpivot))):
        plan.measures = [s.measure(None)]


def _ranked_within(groups: list[Item], grouped: list[a.Term], listed: list[a.Term]) -> list[a.Term]:
    """The terms for each of which the ranking starts again."""
    # "For each carrier, its heaviest shipment. Return the carrier's name and ..."
    own = [t for t in listed if isinstance(t, Field) and t.table.name in {g.table for g in groups}]
    return [*grouped, *own] if len(own) < len(listed) else grouped * bool(listed)


def _count_listed_rows(s: Sentence) -> None:
    """Counts the rows that open a list of figures, as in "orders and revenue by month"."""
    if len(items := list(s.each("noun", "measure"))) < 2:
        return
    first, *rest = items
    if not (first.table and first.is_plural and not first.is_number):
        return
    is_list = re.match(r",| and ", s.text[first.end :]) and rest[0].is_quantity
    if is_list and s.first("group") and not s.is_subject(first) and not rest[0].after("their"):
        s.merge("measure", s.count(first), first)


def _add_numbers(plan: Plan, nouns: list[Item], owners: set[str], ranks: bool, s: Sentence) -> None:
    """Adds each numeric noun that has no function, as a measure or as a plain column."""
    groups, fields = list(s.each("group")), [s.number(noun) for noun in nouns]
    is_bare = bool(plan.measures or plan.having) and not plan.dimensions
    adds_up = is_bare or _should_aggregate(plan, fields, groups, ranks, s)
    linked = owners | {group.table for group in groups} if len(s.view.profile.tables) > 1 else set()
    for noun, field in zip(nouns, fields, strict=True):
        table = field.table.name
        is_own = table in linked and all(
            s.base_table(measure) != table for measure in plan.measures
        )
        is_lower = (ranks or plan.measures) and any(s.joins.is_many_side(table, t) for t in owners)
        if (adds_up or is_lower) and not is_own:
            plan.measures.append(s.measure(noun))
        else:
            plan.dimensions.append(field)
    plan.measures = list(dict.fromkeys(plan.measures))


def _selected_nouns(
    plan: Plan, s: Sentence, is_figure: bool, rank: ranking.SortKey | None
) -> list[Item]:
    """Returns the nouns that ask for a column. The others only say what the rows are."""
    tested = _fixed_terms(plan)
    looked_up = {lookup.of for g in s.each("group") for lookup in a.find(g.beside, a.Lookup)}
    nouns = list(s.each("noun", "grain"))
    columns = [noun for noun in nouns if not noun.table and not (noun.is_number and rank)]
    named = {field.table.name for noun in columns for field in noun.fields[:1]}
    identified = _identified_tables(columns, s)
    subjects, leader = _subject_nouns(plan, nouns, is_figure, bool(rank), s)
    shown: list[Item] = []
    for noun in nouns:
        asked = noun.after("which what and")
        if (
            noun.is_number
            and not (asked or rank or noun in subjects)
            and (s.first("group") or len(nouns) == 1)
        ):
            noun.table = None  # "sales by region"
        if noun.table:
            taken = identified if _is_listed(noun, columns, s) else named
            is_new = noun.table not in taken | {item.table for item in (*shown, *s.each("group"))}
            wanted = noun in (*leader, *subjects) or (asked and not is_figure)
            if is_new and wanted:
                shown.append(noun)
            else:
                _require_link(noun, plan, named, s)
        else:
            is_known = (tested & set(noun.fields) and (is_figure or shown)) or looked_up & set(
                noun.fields
            )
            if _take_column(noun, plan, rank, is_figure, bool(is_known), s):
                shown.append(noun)
    return shown


def _subject_nouns(
    plan: Plan, nouns: list[Item], is_figure: bool, rank: bool, s: Sentence
) -> tuple[list[Item], list[Item]]:
    """The nouns that the question asks for and, if there are none, the first, if it stands in."""
    subjects = [noun for noun in nouns if noun.table in s.subjects or noun.after("which what")]
    leads = not subjects and not is_figure and (rank or plan.having or not s.first("group"))
    return subjects, nouns[:1] if leads else []


def _take_column(
    noun: Item,
    plan: Plan,
    rank: ranking.SortKey | None,
    is_figure: bool,
    is_known: bool,
    s: Sentence,
) -> bool:
    """Returns whether a column is to be shown, and drops one that the plan already accounts for."""
    asked = noun.after("which what and")
    ranked = set(a.find(rank.term, Field)) if rank else set()
    computed = ranked | set(a.find(plan.measures, Field))
    if noun.is_number and noun.fields[0] in computed and not (rank and asked and not plan.measures):
        if rank and noun.fields[0] in ranked:
            rank.asked = True
        s.drop(noun)
    elif is_known:
        s.drop(noun)
    elif noun.is_number or not is_figure or asked:
        return True
    elif noun.kind == "noun" and (noun.is_plural or any(f.role == "key" for f in noun.fields)):
        s.drop(noun)  # "the average age of our customers"
    return False


def _identified_tables(columns: list[Item], s: Sentence) -> set[str]:
    """The tables whose key or name is among the columns."""
    return {
        f.table.name
        for noun in columns
        for f in noun.fields[:1]
        if f.role == "key" or f in s.view.labels_of(f.table.name)
    }


def _fixed_terms(plan: Plan) -> set[a.Term]:
    """The terms that a filter holds to one value."""
    fixed = [t for t in plan.filters if isinstance(t, a.Compare) and t.operator == "="]
    return {condition.term for condition in fixed if len(condition.values) == 1}


def _is_listed(noun: Item, columns: list[Item], s: Sentence) -> bool:
    """Whether the entities are asked for themselves, beside any columns of theirs."""
    opens = noun is s.first("noun") and (
        noun.after("which") or s.previous(noun, "limit") or not noun.lead
    )
    return bool(opens and noun.is_plural and not any(c.after("which what") for c in columns))


def _require_link(noun: Item, plan: Plan, shown: set[str], s: Sentence) -> None:
    """Keeps only rows that have a linked row, as in "students who have pets"."""
    parts = [plan.filters, plan.having, [item.value for item in s.each("measure", "group")]]
    used = {*a.tables_of(parts), *(m.table for m in a.find(parts, a.Aggregate, deep=True)), *shown}
    wanted = noun.after("with who that") or noun.follows_verb or not s.first("measure", "group")
    if wanted and noun.table and noun.table not in (*used, plan.table, *s.ranked_in):
        plan.filters += [a.Linked(noun.table)] * bool(s.joins.path([plan.table], noun.table))
    s.drop(noun)


def _should_aggregate(
    plan: Plan, fields: list[Field], groups: list[Item], ranks: bool, s: Sentence
) -> bool:
    """Whether numbers with no function are aggregated, as in "revenue by region"."""
    if groups:
        return not ranks and not all(
            isinstance(g.value, Field)
            and g.value.column.unique
            and all(f.table is g.value.table for f in fields)
            for g in groups
        )
    if plan.dimensions:
        repeats = any(not isinstance(t, Field) or not t.column.unique for t in plan.dimensions)
        return bool(plan.having) or (repeats and bool(s.first("measure")))
    one_row = _selects_one_row(plan, fields)
    timed = any(isinstance(condition, a.During) for condition in plan.filters)
    return (
        not ranks
        and not one_row
        and all(
            f.role == "amount" or (timed and f.role == "number") or _is_ratio(f) for f in fields
        )
    )


def _selects_one_row(plan: Plan, fields: list[Field]) -> bool:
    return any(
        isinstance(t, a.Compare)
        and t.operator == "="
        and isinstance(t.term, Field)
        and t.term.column.unique
        and all(f.table is t.term.table for f in fields)
        for t in plan.filters
    )


def _is_ratio(field: Field) -> bool:
    formula = field.formula
    return (
        isinstance(formula, a.Arithmetic)
        and formula.operator == "/"
        and any(a.find(formula.right, Field))
    )


def _finish(plan: Plan, entities: list[Item], sort: ranking.SortKey | None, s: Sentence) -> None:
    if cue := s.first("distinct"):
        plan.distinct = not plan.measures
        s.drop(cue)
    if sort:
        ranking.apply_sort(plan, sort, s)
    if a.has_aggregate([plan.measures, plan.having, plan.order]):
        _finish_groups(plan, entities, s)
    elif plan.dimensions:
        plan.table = s.base_table(plan.dimensions[0])
        asks_which = any(item.after("which") and not item.table for item in entities)
        plan.distinct |= asks_which and len(plan.dimensions) == 1 and not plan.order
    if (limit := s.first("limit")) and not plan.top:
        plan.top = limit.value
        s.drop(limit)


def _finish_groups(plan: Plan, entities: list[Item], s: Sentence) -> None:
    # Group by the key as well, because two customers may have the same name.
    keys = (s.view.key_of(item.table) for item in entities if item.table)
    plan.hidden += [
        key
        for key in keys
        if key and key not in plan.dimensions and key.table.name in a.tables_of(plan.dimensions)
    ]
    plan.measures = [_widen_share_total(m, plan) for m in plan.measures]
    plan.order = [(_widen_share_total(term, plan), down) for term, down in plan.order]
    if plan.dimensions and not plan.order:
        timed = [d for d in plan.dimensions if not isinstance(d, Field) or d.kind != "text"]
        by_size = (
            [(plan.measures[-1 if any(a.find(plan.measures, a.Window)) else 0], True)]
            if plan.measures and not timed
            else []
        )
        plan.order = [
            *by_size,
            *((term, False) for term in dict.fromkeys([*timed, *plan.dimensions])),
        ]


def _widen_share_total(measure: a.Term, plan: Plan) -> a.Term:
    """Widens a share's total to span the columns that only describe the same groups."""
    if (
        not (isinstance(measure, a.Arithmetic) and isinstance(window := measure.right, a.Window))
        or window.kind != "total"
    ):
        return measure
    partition = plan.within or (
        [g for g in plan.dimensions if g not in window.along]
        if window.along and len(window.along) < len(plan.dimensions) and not plan.hidden
        else []
    )
    along = tuple(g for g in (*plan.dimensions, *plan.hidden) if g not in partition)
    return replace(measure, right=replace(window, along=along))
