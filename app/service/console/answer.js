// The analyst's answer. Any doubt comes first, and each figure opens the result that it came from.
import { h, put } from "./dom.js";
import { counted, spaced, withoutHints } from "./format.js";
import { button } from "./forms.js";
import { rows } from "./rows.js";

/** Returns the `doubt`, the `text`, and the other `queries` behind it. */
export function answer(output) {
  const source = h(".source", { tabindex: -1, role: "region", "aria-label": "The result behind the figure" });
  const results = output.queries ?? [];

  function link({ text, start, queries }) {
    function onclick(event) {
      event.preventDefault();
      const close = () => {
        put(source);
        event.target.focus();
      };
      put(source, h(".row", h("b.grow", `Where ${text} comes from`), button("Close", close, "plain")),
        results.filter(({ number }) => queries.includes(number))
          .map((each) => [h("p.quiet.small", heading(each)), body(each, cellsOf(text, sentenceAt(output.answer, start), each.rows))]));
      source.focus();
    }
    return h("a.figure", { href: location.hash, title: "Show where this comes from", onclick }, text);
  }
  const doubt = leadOf(output);
  const [first, ...rest] = lines(output, [...doubt].length, link);
  // Its suggestions are left out, as a conversation offers them as buttons.
  const kept = output.suggestions?.length ? rest.slice(0, -output.suggestions.length - 1) : rest;
  const isShort = output.sql && !doubt && first.map((piece) => piece.textContent ?? piece).join("").length < 260;
  const later = output.method ? kept.slice(0, -1) : kept;
  return {
    doubt: doubt && h("p.notice.doubt", withoutHints(doubt)),
    text: [
      h(isShort ? "p.answer" : "p.text", first),
      later.length > 0 && h("p.text", later.flatMap((line, at) => (at ? ["\n", line] : [line]))),
      source,
      output.method && h("p.quiet.text.small", output.method),
    ],
    queries: results.filter(({ number }) => number !== output.query).map((each) => h("details.behind", h("summary", heading(each)), body(each))),
  };
}

/** The answer's first sentence, if that gives its doubts. */
function leadOf({ answer: text, doubts = [] }) {
  const reasons = doubts.map((doubt) => doubt.replace(/\.+$/, "")).join("; ");
  const at = reasons ? text.indexOf(reasons) : -1;
  return at < 0 ? "" : text.slice(0, at + reasons.length) + text.slice(at + reasons.length).match(/^[.。]? */)[0];
}

/** The answer's lines from `position` on, each as a list of texts and links. */
function lines({ answer: text, figures = [] }, position, link) {
  const [characters, pieces] = [[...text], []]; // positions count characters, and not UTF-16 units
  const placed = figures.filter((each) => each.start >= position && characters.slice(each.start).join("").startsWith(each.text));
  for (const figure of placed) {
    pieces.push(characters.slice(position, figure.start).join(""), link(figure));
    position = figure.start + [...figure.text].length;
  }
  const last = characters.slice(position).join("");
  pieces.push(placed.length ? last : withoutHints(last));
  const found = [[]];
  for (const piece of pieces) {
    const [same, ...later] = typeof piece === "string" ? piece.split("\n") : [piece];
    found.at(-1).push(same);
    found.push(...later.map((line) => [line]));
  }
  return found.filter((line, at) => at !== 1 || line.some(Boolean));
}

/** The sentence that holds the character at `start`. */
function sentenceAt(text, start) {
  const offset = [...text].slice(0, start).join("").length;
  return new Intl.Segmenter("en", { granularity: "sentence" }).segment(text).containing(offset).segment.toLowerCase();
}

/** Returns a test for the cells that round to `figure`. Of several rows, it takes those that its `sentence` names best. */
function cellsOf(figure, sentence, all) {
  const [digits, decimals = ""] = figure.replaceAll(",", "").match(/\d+(?:\.(\d+))?/) ?? [];
  const fits = (cell) => typeof cell === "number"
    && (figure.includes("%") ? [1, 100] : [1]).some((scale) => Math.abs(Math.abs(cell) * scale - digits) <= 0.5001 / 10 ** decimals.length);
  const spoken = (cell) => (/^\d{4}-\d\d\b/.test(cell) ? new Date(cell.slice(0, 7)).toLocaleString("en", { month: "long", timeZone: "UTC" }) : cell);
  const named = (row) => row.filter((cell) => typeof cell === "string" && sentence.includes(spoken(cell).toLowerCase())).length;
  const most = Math.max(...all.filter((row) => row.some(fits)).map(named));
  return (cell, row) => fits(cell) && named(row) === most;
}

const heading = ({ number, method, columns, row_count: count }) => `Query ${number}: ${method || columns.map(spaced).join(", ")} (${counted(count, "row")})`;

function body({ sql, facts, ...result }, isMarked) {
  const figures = Object.entries(facts).map(([name, value]) => `${spaced(name)}: ${value?.toLocaleString("en", { maximumSignificantDigits: 4 })}`);
  return [rows({ ...result, truncated: false }, isMarked), result.truncated && h("p.quiet.small", `These are its first ${counted(result.rows.length, "row")}.`),
    figures.length > 0 && h("p.small", figures.join("; ")), sql && h("pre", { tabindex: 0 }, sql)];
}
