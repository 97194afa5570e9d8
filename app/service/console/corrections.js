// Teaching the analyst: its questions back, the forms that correct an answer, and the saved corrections.
import { get } from "./api.js";
import { sidePanel } from "./conversation.js";
import { meaningOf, removal } from "./definitions.js";
import { h } from "./dom.js";
import { fileNames } from "./format.js";
import { action, form, textInput } from "./forms.js";
import { liveList } from "./lists.js";
import { choiceButtons } from "./reading.js";

const MAX_LISTED = 10;

/** `correct` takes a definition, a query, the number of an option, or null for the other reading. */
export function readingButtons(run, correct) {
  const { question, choices, other_reading: other } = run.output ?? {};
  const offered = choices ?? question;
  if (run.status === "cancelled") return null;
  const isSaid = offered && (run.error || run.output.answer?.includes(offered.text.replace(/\.$/, "")));
  return offered ? choiceButtons({ ...offered, text: isSaid ? "" : offered.text }, (_, at) => correct(String(at + 1)))
    : other && h(".options", action("I meant the other reading", () => correct(null)));
}

export function correctionForms(run, correct) {
  const send = ({ text }) => correct(text);
  return run.status === "succeeded" && h("details.correct", h("summary", "Correct it"),
    form(".row", send, textInput("text", "What a word means", { placeholder: `${run.output.question?.phrase || "takings"} means …` }),
      h("button.main", "Save and ask again")),
    h("p.quiet.small", "Say what a word means, such as “takings means revenue” or “open means status is not Closed”. It applies to later questions on this data too."),
    h("details", h("summary", "Or edit the query"), form("", send,
      h("textarea", { name: "text", rows: 4, required: true, "aria-label": "The right query", spellcheck: "false" }, run.output.sql),
      h("button", "Save the query and ask again"))));
}

export async function correctionList(signal) {
  const list = await liveList(signal, {
    load: async () => (await get("/definitions")).filter(({ kind }) => ["definition", "rule", "query"].includes(kind)).slice(0, MAX_LISTED),
    body: h("ul.corrections"),
    nothing: "None yet.",
    ms: 15000,
    draw: (entry) => h("li", meaningOf(entry), h(".row.small", h("span.quiet.grow", fileNames(entry.sources)), removal(entry, () => list.refresh()))),
  });
  return { element: sidePanel("Corrections", list.element, h("a.small", { href: "#/definitions" }, "All the definitions")), refresh: list.refresh };
}
