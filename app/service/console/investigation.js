// The analyst's work as it happens: each query when it starts, and then its rows.
import { h, pill, put } from "./dom.js";
import { brief, capital, counted, inline, spaced, withoutHints } from "./format.js";
import { rows } from "./rows.js";

const SHOWN_ROWS = 5;
const DOINGS = new Map(Object.entries({
  run_sql: () => "Query",
  column_values: ({ column }) => `The values of ${column}`,
  describe_table: ({ table }) => `The columns of ${table}`,
  draw_chart: () => "Chart",
}));

export function investigation() {
  const [element, calls] = [h("ol.investigation", { "aria-label": "Queries so far" }), new Map()];

  function add(heading, sql, status) {
    const parts = { status: h("span", status), outcome: h("div") };
    element.append(h("li", h(".row.small", h("b.grow", heading), parts.status), sql && h("pre", inline(sql)), parts.outcome));
    return parts;
  }
  function onEvent({ kind, data }) {
    if (kind === "draft") add("Query", data.text); // a small model's way has run it by now
    if (kind !== "call" && kind !== "tool") return;
    const given = data.arguments ?? {};
    if (!calls.has(data.slot)) calls.set(data.slot, add(DOINGS.get(data.tool)?.(given) ?? capital(spaced(data.tool)), given.sql, pill("running")));
    if (kind === "call") return;
    const [{ status, outcome }, { error, value }] = [calls.get(data.slot), data];
    put(status, error ? pill("failed") : h("span.quiet", value?.columns ? counted(value.row_count ?? value.rows.length, "row") : "done"));
    put(outcome, error ? h("p.quiet.small", brief(withoutHints(error.message), 300))
      : value?.columns && rows({ ...value, rows: value.rows.slice(0, SHOWN_ROWS), truncated: false }));
  }
  return { element, onEvent };
}
