"""Has the model rewrite a follow-up as a whole question, and checks that it kept to both."""

from scoregraph.graphs.analyst.catalogue.words import folded, stem
from scoregraph.graphs.analyst.guided.consultant import Consultant
from scoregraph.graphs.analyst.guided.english import QuestionReader


async def rewrite(earlier: str, question: str, helper: Consultant) -> str:
    """Returns the question in a form that stands alone. One that already does is left as it is."""
    prompt = await helper.model.prompt("analyst_rewrite", earlier=earlier, question=question)
    reply = await helper.model.continue_text(prompt, 'Whole question: "', ['"', "\n"], 80)
    whole = reply.text.partition("\n")[0].removeprefix("Whole question:").strip(' "')
    return whole if folded(whole) and not reply.cut_off else question


def doubt(earlier: str, question: str, whole: str, reader: QuestionReader) -> str | None:
    """What the rewrite has lost or made up. Both readings start from it, so neither notices."""
    old, new, kept = map(reader.mentions, (earlier, question, whole))
    said = set(map(stem, folded(whole)))
    lost = [
        text
        for key, text in new.items()
        if key not in kept and not set(map(stem, folded(text))) <= said
    ]
    # A part of the earlier question may give way to one of its own kind.
    replaced = {kind for kind, _ in new}
    if folded(whole) != folded(question):
        lost += [text for key, text in old.items() if key not in kept and key[0] not in replaced]
    elif not reader.read(whole).reading.stands_alone:
        return "it could not be joined to the question before it"
    if lost:
        return f'the whole question leaves out "{lost[0]}"'
    added = [
        text
        for key, text in kept.items()
        if key not in old and key not in new and key[0] != "operation"
    ]
    return f'the whole question adds "{added[0]}"' if added else None
