// The analyst's answer. Each figure in it leads to the result that it came from.
import { h, pill } from "./dom.js";
import { counted, spaced, withoutHints } from "./format.js";
import { rows } from "./rows.js";

/** Returns the text, and the other results behind it. `own` shows the answer's own query. */
export function answer(output, own) {
  const others = (output.queries ?? []).filter((query) => query.number !== output.query);
  const cards = new Map(others.map((query) => [query.number, card(query)]));

  function link({ text, queries }) {
    const onclick = (event) => {
      event.preventDefault();
      for (const number of queries) cards.get(number)?.toggleAttribute("open", true);
      (cards.get(queries[0])?.firstChild ?? own)?.focus();
    };
    const source = queries.map((number) => (number === output.query ? "the table" : `query ${number}`)).join(" and ");
    return h("a.figure", { href: location.hash, title: `From ${source}`, onclick }, text);
  }
  const [first, ...rest] = lines(output, link);
  // Its suggestions are left out, as a conversation offers them as buttons.
  const kept = output.suggestions?.length ? rest.slice(0, -output.suggestions.length - 1) : rest;
  const isShort = output.sql && first.map((piece) => piece.textContent ?? piece).join("").length < 260;
  const body = output.method ? kept.slice(0, -1) : kept;
  return {
    text: [
      h(isShort ? "p.answer" : "p.text", first, output.uncertain && [" ", pill("uncertain")]),
      body.length > 0 && h("p.text", body.flatMap((line, at) => (at ? ["\n", line] : [line]))),
      output.method && h("p.quiet.text.small", output.method),
    ],
    queries: [...cards.values()],
  };
}

/** The answer's lines, each as a list of texts and links. */
function lines({ answer: text, figures = [] }, link) {
  const [characters, pieces] = [[...text], []]; // positions count characters, and not UTF-16 units
  const placed = figures.filter((each) => characters.slice(each.start).join("").startsWith(each.text));
  // A hint for the command line can stand only in the doubts, which come before any figure.
  const [lead] = characters.slice(0, placed[0]?.start).join("").match(/^(.*[.。] )?/s);
  let position = placed.length ? [...lead].length : characters.length;
  pieces.push(placed.length ? lead && `${withoutHints(lead)} ` : withoutHints(text));
  for (const figure of placed) {
    pieces.push(characters.slice(position, figure.start).join(""), link(figure));
    position = figure.start + [...figure.text].length;
  }
  pieces.push(characters.slice(position).join(""));
  const found = [[]];
  for (const piece of pieces) {
    const [same, ...later] = typeof piece === "string" ? piece.split("\n") : [piece];
    found.at(-1).push(same);
    found.push(...later.map((line) => [line]));
  }
  return found.filter((line, at) => at !== 1 || line.some(Boolean));
}

function card({ number, method, sql, facts, row_count: count, ...result }) {
  const figures = Object.entries(facts).map(([name, value]) => `${spaced(name)}: ${value?.toLocaleString("en", { maximumSignificantDigits: 4 })}`);
  return h("details.behind", h("summary", `Query ${number}: ${method || result.columns.map(spaced).join(", ")} (${counted(count, "row")})`),
    sql && h("pre", { tabindex: 0 }, sql), rows(result), figures.length > 0 && h("p.small", figures.join("; ")));
}
