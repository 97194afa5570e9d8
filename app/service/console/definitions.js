// The team's definitions: how each was read, and the forms that add, change, import and export them.
import { get, getFile, me, post, remove } from "./api.js";
import { h, keepingFocus, pill, put, save } from "./dom.js";
import { dataPicker } from "./files.js";
import { brief, counted, fileNames, when } from "./format.js";
import { action, askUser, button, choice, form, textInput } from "./forms.js";
import { liveList } from "./lists.js";
import { optionText } from "./reading.js";

// For each kind: what it says, and for those that can be edited, the text that would save it again.
const KINDS = {
  definition: [({ term, meaning }) => [h("b", term), ` means ${meaning}`], ({ term, meaning }) => `${term} means ${meaning}`],
  rule: [({ meaning }) => meaning, ({ meaning }) => meaning],
  query: [({ term, meaning }) => [h("b", term), h("code.quiet", brief(meaning, 300))]],
  private: [({ term }) => [h("b", term), " is private"]],
  choice: [({ term, meaning }) => `Read with ${optionText(term, JSON.parse(meaning))}`],
};
const describe = (entry) => KINDS[entry.kind]?.[0](entry) ?? [h("b", entry.term), ` ${entry.meaning}`];
const readAs = ({ kind, reading }) => (reading ? `Read as ${reading}.` : KINDS[kind]?.[1] ? "A strong model is given it in your own words." : "");
const nameOf = ({ term, meaning }) => brief(term || meaning, 60);

/** A button that removes an entry, once the user has confirmed that. */
export const removal = (entry, onRemoved) => me.may_run && action("Remove", async () => {
  const effect = entry.kind === "private" ? "A model may then see its values." : "Later answers will no longer follow it, for anyone in your team.";
  if (!await askUser(`Remove ${nameOf(entry)}?`, `${h("div", describe(entry)).textContent}\n\n${effect}`, ["Remove it"])) return;
  await remove(`/definitions/${entry.id}`);
  await onRemoved();
}, "plain", `Remove ${nameOf(entry)}`);

export const meaningOf = (entry) => h(".meaning", describe(entry));

export async function definitions(signal, query) {
  const [status, columns] = [h("p.quiet.small.text", { role: "status" }), h("span")];
  let [list, data] = [null, null];
  list = await liveList(signal, {
    query,
    async load() {
      const words = query.search?.trim().toLowerCase() ?? "";
      return (await get("/definitions")).filter(({ term, meaning, sources }) => `${term} ${meaning} ${sources}`.toLowerCase().includes(words));
    },
    body: h("ul.card.entries", { "aria-label": "Definitions" }),
    nothing: "No definitions here.",
    ms: 15000,
    draw: item,
  });
  data = me.may_run && await dataPicker(signal, null, { onChoice: () => showColumns([]), onRead(_, isCurrent, tables) {
    if (!isCurrent()) return;
    showColumns(tables.flatMap((each) => each.columns.map(({ label }) => label)));
    list.refresh();
  } });

  function showColumns(names) {
    put(columns, choice("column", "Column", [["", names.length ? "Choose a column" : "Choose a file first"], ...new Set(names)]));
  }
  function item(entry) {
    const [element, asText] = [h("li"), KINDS[entry.kind]?.[1]];
    async function change({ text }) {
      const options = entry.sources.length ? await get("/choices", { sources: entry.sources }) : undefined;
      await post("/definitions", { text, sources: entry.sources, options, replaces: entry.id });
      view();
      await list.refresh();
    }
    function edit() {
      put(element, form(".row", change, textInput("text", "The definition", { value: asText(entry), maxlength: 2000 }), h("button.main", "Save"), button("Cancel", view)));
      element.querySelector("input").focus();
    }
    function view() {
      keepingFocus(element, () => put(element, meaningOf(entry), readAs(entry) && h("p.small.read-as", readAs(entry)),
        h(".row.small", pill(entry.kind), h("span.quiet.grow", `${fileNames(entry.sources) || "Any data"} · ${when(entry.saved_at)}`),
          me.may_run && asText && h("button.plain", { onclick: edit, "aria-label": `Edit ${nameOf(entry)}` }, "Edit"),
          removal(entry, () => Promise.all([list.refresh(), entry.kind === "choice" && data.reread()])))));
    }
    view();
    return element;
  }
  /** Returns a form's `send`. `store` gets the fields, and says what it has saved. */
  const saving = (store) => async (fields, element) => {
    put(status);
    put(status, await store(fields));
    element.reset();
    await list.refresh();
  };
  const add = saving(async ({ text }) => `Saved. ${readAs(await post("/definitions", { text, ...await data.chosen() }))}`);
  const mark = saving(async ({ column }) => {
    if (!column) throw new Error("Choose a column first.");
    await post("/definitions", { private: column, ...await data.chosen() });
    return `${column} is private now.`;
  });
  const load = saving(async ({ file }) => {
    if (!file.name) throw new Error("Choose a file of definitions first.");
    const chosen = await data.chosen().catch(() => ({})); // an exported file names its own tables
    const { saved, skipped } = await post("/definitions/import", { text: await file.text(), ...chosen });
    return [`Imported ${counted(saved.length, "definition")}.`, ...skipped].join("\n");
  });

  return h(".narrow", data ? data.dropHandlers : {},
    h(".row", h("h1.grow", "Definitions"), action("Export", async () => save(await getFile("/definitions/export"), "definitions.yaml"), "compact")),
    h("p.quiet", "What your team's words mean. Answers and reports follow these, and say when they did."),
    data && [data.element, h(".card.stack",
      form(".row", add, textInput("text", "A definition or a rule", { maxlength: 2000, placeholder: "sales means revenue where status is Paid" }), h("button.main", "Add")),
      h("details", h("summary", "Mark a column private"), h("p.quiet.small", "A hosted model then gets placeholders, and not its values."),
        form(".row", mark, columns, h("button", "Mark it private"))),
      h("details", h("summary", "Import"), h("p.quiet.small", "A YAML file as Export writes it, or dbt's manifest.json."),
        form(".row", load, h("input.grow", { type: "file", name: "file", accept: ".yaml,.yml,.json", "aria-label": "A file of definitions" }), h("button", "Import it"))),
      status)],
    list.filters(textInput("search", "Search", { type: "search", required: false, placeholder: "Search the definitions", value: query.search })), list.element);
}
