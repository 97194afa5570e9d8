// Shows how the chosen files were read, and offers the choices that they leave open.
import { get, ignoreRequestError, post, send } from "./api.js";
import { h, keepingFocus, problem, put, table } from "./dom.js";
import { brief, capital, counted, inline, listed, spaced, withoutHints } from "./format.js";
import { action, choice, form } from "./forms.js";

const [MAX_LEFT_OUT, MAX_DOUBTS] = [200, 5];
const ENCODINGS = [["cp1252", "Western European"], ["cp1250", "Central European"], ["cp1251", "Cyrillic"], ["gb18030", "Chinese"], ["cp932", "Japanese"], ["utf-16", "UTF-16"]];
// Each option's label, and its values or the type of its input.
const SETTINGS = {
  encoding: ["Encoding", ENCODINGS],
  dates: ["Dates", [["dmy", "Day first"], ["mdy", "Month first"], ["ymd", "Year first"]]],
  decimal: ["Decimal mark", [[".", "Point"], [",", "Comma"]]],
  delimiter: ["Separator", [[",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"]]],
  header_row: ["Header row, or 0", "number"],
  sheet: ["Only this sheet", "text"],
  skip_rows: ["Skip rows: 7,9-12", "text"],
};
const isSet = (value) => value != null && value.length !== 0;

/** Lists of rows and files' own options add up. Any other option replaces the earlier choice. */
function merged(earlier, changes) {
  if (Array.isArray(changes)) return [...earlier ?? [], ...changes];
  if (changes?.constructor !== Object) return changes;
  return { ...earlier, ...Object.fromEntries(Object.entries(changes).map(([name, value]) => [name, merged(earlier?.[name], value)])) };
}

/** A question with a button for each option, and under it a sample of what that gives. */
export function choiceButtons({ text, options }, choose) {
  return h(".choices", text && h(options.length ? "p" : "p.notice.small", withoutHints(text)), h(".row.options", options.map((option, at) =>
    action([capital(option.meaning), option.sample?.slice(0, 2).map((line) => h("span.quiet.small", brief(line, 80)))], () => choose(option, at)))));
}

export function optionText(name, value) {
  if (name === "files") return listed(Object.entries(value).map(([file, own]) => file + chosenText(own)));
  if (name === "combine") return value ? "like tables combined" : "tables kept apart";
  if (name === "hidden") return value ? "hidden rows included" : "hidden rows left out";
  const values = SETTINGS[name]?.[1];
  return `${spaced(name)}: ${(Array.isArray(values) && values.find(([known]) => known === value)?.[1]) || value}`;
}

/** The options that are set, in brackets, or nothing. */
export function chosenText(options) {
  const chosen = Object.entries(options ?? {}).filter(([name, value]) => isSet(value) && name !== "rows_of").map((option) => optionText(...option));
  return chosen.length ? ` (${listed(chosen)})` : "";
}

/** `show(sources)` reads them with their choices. The service keeps those, so every page and tab has the same. */
export function readingPanel(signal, onRead) {
  const element = h(".reading");
  let [sources, options, latest, settled] = [[], {}, 0, null];

  /** With `given`, these replace the choices, unless the files can't be read so. */
  async function show(names, given) {
    const mine = ++latest;
    const isCurrent = () => mine === latest && !signal.aborted;
    const wasOpen = given && element.querySelector("details")?.open;
    const draw = (...parts) => isCurrent() && keepingFocus(element, () => put(element, parts));
    [sources, options] = [names, Object.fromEntries(Object.entries(given ?? {}).filter(([, value]) => isSet(value)))];
    if (!sources.length) return draw();
    draw(h("p.quiet.small", "Reading…"));
    try {
      const kept = await (settled = given ? send("PUT", "/choices", { sources, options }) : get("/choices", { sources }));
      if (!isCurrent()) return;
      const data = { sources, options: (options = kept) };
      const { tables } = await post("/inspect", data);
      // Each table of a file may raise the same choice.
      const doubts = new Map(tables.flatMap((each) => each.doubts).map((doubt) =>
        [doubt.options.map(({ meaning }) => meaning).sort().join() || doubt.text, doubt]).reverse());
      draw([...doubts.values()].reverse().slice(0, MAX_DOUBTS).map((doubt) => choiceButtons(doubt, (option) => change(option.options))),
        h("details", { open: wasOpen }, h("summary", summary(tables) + chosenText(options)), tables.map(preview), settings()), undo());
      onRead(data, isCurrent, tables);
    } catch ({ message }) {
      const encodings = ENCODINGS.map(([encoding, meaning]) => ({ meaning, encoding }));
      draw(problem(message), message.includes("--encoding")
        ? choiceButtons({ text: "Which encoding is it in?", options: encodings }, ({ encoding }) => change({ encoding }).then(openDetails))
        : settings(), undo());
    }
  }
  const openDetails = () => element.querySelector("details")?.setAttribute("open", "");
  const undo = () => Object.keys(options).length > 0 && h(".row.small",
    h("span.quiet", "These choices hold for everyone who uses this file, until it changes."), action("Undo my choices", () => show(sources, {}), "plain"));

  const change = (changes) => show(sources, merged(options, changes));

  function preview({ name, rows, row_is: rowIs, columns, left_out: leftOut, notes }) {
    const putBack = (row) => action("Put back", () => change({ keep_rows: [row] }), "plain", `Put back row ${row}`);
    return h("section", h("p", h("b", name), `: ${counted(rows, "row")}. Each is ${rowIs}.`),
      table(`The columns of ${name}`, ["Column", "Holds", "Such as"], columns.map((column) =>
        [column.label, column.kind + (column.unit ? ` (${column.unit})` : ""), column.examples.map(inline).join(", ")])),
      leftOut.length > 0 && table(`The rows left out of ${name}`, ["Row left out", "Its text", "Why", ""], leftOut.slice(0, MAX_LEFT_OUT).map(({ row, text, reason }) =>
        [row, brief(text), withoutHints(reason), !reason.includes("--skip-rows") && putBack(row)])),
      leftOut.length > MAX_LEFT_OUT && h("p.quiet.small", `And ${counted(leftOut.length - MAX_LEFT_OUT, "more row")}.`),
      notes.map((note) => h("p.quiet.small", withoutHints(note))));
  }

  function settings() {
    const control = (name, label, kind) => (Array.isArray(kind) ? choice(name, label, [["", "Automatic"], ...kind], options[name])
      : h("input", { name, type: kind, min: 0, value: options[name]?.toString() }));
    const apply = ({ skip_rows: rows, ...given }) => show(sources, { ...options, ...given, skip_rows: rows.trim() && [rows.trim()] });
    return form(".settings", apply, Object.entries(SETTINGS).map(([name, [label, kind]]) => h("label", h("span.quiet.small", label), control(name, label, kind))),
      h("button", "Read again"));
  }
  return { element, show, options: () => settled.catch(ignoreRequestError).then((kept) => kept ?? options) };
}

function summary(tables) {
  const total = (of) => tables.reduce((sum, each) => sum + of(each), 0);
  const leftOut = total((each) => each.left_out.length);
  const size = tables.length > 1 ? counted(tables.length, "table") : counted(tables[0].columns.length, "column");
  return `What was read: ${counted(total((each) => each.rows), "row")} in ${size}${leftOut ? `, ${counted(leftOut, "row")} left out` : ""}`;
}
