// Shows the result of a run: its answer, and any chart, rows, query and report.
import { getFile, hasEnded, me, post, runPath } from "./api.js";
import { h, pill, problem, put, save } from "./dom.js";
import { shown, title, undoText, withoutHints } from "./format.js";
import { action } from "./forms.js";
import { answer } from "./answer.js";
import { report } from "./report.js";
import { rows } from "./rows.js";

export function result(run) {
  const output = run.output ?? {};
  const undone = run.undone.map((write) => h(`p.small.${write.undone ? "quiet" : "notice"}`, undoText(write)));
  if (run.status === "cancelled") return h(".result", h("p.quiet", "This was cancelled before it finished."), undone);
  const text = [output, run.agent === "secretary" && output.summary, output.answer, output.text, output.reply].find((each) => typeof each === "string");
  if (run.error) {
    const partial = run.agent !== "analyst" && text && text.replace(`Stopped. ${run.error}`, "").trim();
    return h(".result", output.choices ? h("p.notice", withoutHints(run.error)) : problem(run.error), partial && h("p.text", partial), undone);
  }
  // Only the run's own files are fetched, whatever its output names.
  const file = (name) => `${output[name]}`.match(/^\/runs\/[^/]+(\/files\/\w+\.\w+)$/)?.[1];
  const [chart, html, markdown] = ["chart", "html", "markdown"].map((name) => file(name) && runPath(run.run_id) + file(name));
  const name = title(run).replace(/[^\p{L}\p{N}]+/gu, " ").trim().slice(0, 60) || "result";
  const download = (label, path, ending = path.split(".").pop()) =>
    action(label, async () => save(await getFile(path), `${name}.${ending}`), "compact", `Download ${label}`);
  const notes = [output.notes, output.sources].filter(Array.isArray).flat().map((note) => withoutHints(shown(note)));
  const table = rows(output);
  const query = output.sql && h("pre.query", { "aria-label": "The query", tabindex: 0 }, shown(output.sql));
  const downloads = [
    table && run.agent === "analyst" && [["CSV", "csv"], ["Excel", "xlsx"]].map(([label, format]) => download(label, `${runPath(run.run_id)}/rows?format=${format}`, format)),
    chart && download("Chart", chart), html && download("HTML", html), markdown && download("Markdown", markdown),
  ].filter(Boolean);
  const analysis = run.agent === "analyst" && text !== undefined && answer(output, query);
  return h(".result",
    !html && (text === undefined ? fields(run.output) : analysis ? analysis.text : h("p.text", text)),
    notes.filter(Boolean).map((note) => h("p.notice.small", note)),
    chart && picture(chart), table, query,
    (downloads.length > 0 || query) && h(".row", downloads.length > 0 && h("span.quiet.small", "Download"), downloads, query && copyButton(query)),
    analysis && analysis.queries,
    html && report(html));
}

/** An output that has no text. */
function fields(output) {
  if (output?.constructor !== Object) return output != null && h("pre", shown(output));
  return h("dl", Object.entries(output).filter(([, value]) => value != null).map(([name, value]) => [h("dt", name), h("dd", shown(value))]));
}

function picture(path) {
  const image = h("img.chart", { alt: "A chart of the rows", onload: () => URL.revokeObjectURL(image.src) });
  getFile(path).then((file) => { image.src = URL.createObjectURL(file); }, (error) => { image.alt = error.message; });
  return image;
}

function copyButton(query) {
  const status = h("span.quiet.small", { role: "status" });
  async function copy() {
    if (navigator.clipboard) await navigator.clipboard.writeText(query.textContent);
    else { // a page that is served over plain HTTP has no clipboard object
      getSelection().selectAllChildren(query);
      document.execCommand("copy");
    }
    put(status, "Copied.");
  }
  return [action("Copy the SQL", copy, "compact"), status];
}

/** The buttons that the caller may use on a run. `onChange` gets the run after each. */
export function runActions(run, onChange) {
  const send = (route) => async () => onChange(await post(`${runPath(run.run_id)}/${route}`));
  if (run.output?.choices && run.status === "failed") return null; // it needs a choice, and not another try
  return [
    run.status === "failed" && (me.may_run || me.may_approve) && action("Retry", send("resume"), "compact"),
    (run.status === "failed" || !hasEnded(run)) && me.may_run && action("Cancel", send("cancel"), "compact"),
  ];
}
