// Shows the result of a run: its answer, and any chart, rows, query and report.
import { answer } from "./answer.js";
import { getFile, hasEnded, me, post, runPath } from "./api.js";
import { chart } from "./charts.js";
import { h, problem, put, save } from "./dom.js";
import { shown, title, undoText, when, withoutHints } from "./format.js";
import { action } from "./forms.js";
import { markdown } from "./markdown.js";
import { report } from "./report.js";
import { rows } from "./rows.js";

/** `readings` are the buttons for what the question may have meant. They follow the doubt, if there is one. */
export function result(run, readings = null) {
  const output = run.output ?? {};
  const undone = run.undone.map((write) => h(`p.small.${write.undone ? "quiet" : "notice"}`, undoText(write)));
  if (run.status === "cancelled") return h(".result", h("p.quiet", "This was cancelled before it finished."), undone);
  const text = [output, run.agent === "secretary" && output.summary, output.answer, output.text, output.reply].find((each) => typeof each === "string");
  if (run.error) {
    const partial = run.agent !== "analyst" && text && text.replace(`Stopped. ${run.error}`, "").trim();
    return h(".result", output.choices ? h("p.notice", withoutHints(run.error)) : problem(run.error), readings, partial && h("p.text", partial), undone);
  }
  // Only the run's own files are fetched, whatever its output names.
  const file = (name) => `${output[name]}`.match(/^\/runs\/[^/]+(\/files\/\w+\.\w+)$/)?.[1];
  const [picture, html, source] = ["chart", "html", "markdown"].map((name) => file(name) && runPath(run.run_id) + file(name));
  const name = title(run).replace(/[^\p{L}\p{N}]+/gu, " ").trim().slice(0, 60) || "result";
  const download = (label, path, ending = path.split(".").pop()) =>
    action(label, async () => save(await getFile(path), `${name}.${ending}`), "compact", `Download ${label}`);
  const notes = [output.notes, output.sources].filter(Array.isArray).flat().map((note) => withoutHints(shown(note)));
  const table = rows(output);
  const query = output.sql && h("pre.query", { "aria-label": "The query", tabindex: 0 }, shown(output.sql));
  const downloads = [
    table && run.agent === "analyst" && [["CSV", "csv"], ["Excel", "xlsx"]].map(([label, format]) => download(label, `${runPath(run.run_id)}/rows?format=${format}`, format)),
    picture && download("Chart", picture), html && download("HTML", html), source && download("Markdown", source),
  ].filter(Boolean);
  const analysis = run.agent === "analyst" && text !== undefined && answer(output);
  return h(".result",
    analysis ? (analysis.doubt ? [analysis.doubt, readings, analysis.text] : [analysis.text, readings])
      : !html && (text === undefined ? fields(run.output) : text === output.text && text !== output.answer ? h("p.text", text) : markdown(text).element),
    !html && notes.filter(Boolean).map((note) => h("p.notice.small", note)),
    picture && chart(picture, run.agent === "analyst" && `${runPath(run.run_id)}/narrow-chart`), table, query,
    (downloads.length > 0 || query) && h(".row", downloads.length > 0 && h("span.quiet.small", "Download"), downloads, query && copyButton(query)),
    analysis && analysis.queries,
    html && report(html));
}

/** An output that has no text. */
function fields(output) {
  if (output?.constructor !== Object) return output != null && h("pre", shown(output));
  return h("dl", Object.entries(output).filter(([, value]) => value != null).map(([name, value]) => [h("dt", name), h("dd", shown(value))]));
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

/** What an unfinished run waits for, unless a card shows that. `blocker` is an unfinished run before it on its thread. */
export function waitText(run, blocker) {
  if (run.status === "queued") {
    return !blocker ? "It waits for a free worker."
      : blocker.status === "waiting" ? "It starts once the earlier message is settled. That one is waiting: decide it, or cancel it."
      : "It starts once the earlier message has its reply.";
  }
  const wait = run.status === "waiting" && run.waiting.find(({ kind }) => kind === "timer" || kind === "signal");
  return wait && (wait.kind === "timer" ? `It sleeps until ${when(wait.until)}, and then goes on by itself.`
    : `It waits for the signal ${wait.name}${wait.expires_at ? `, until ${when(wait.expires_at)}` : ""}.`);
}

/** Whether a run failed on its data. It keeps its input, so it needs a new run, and not another try. */
export const failedOnData = (run) => run.status === "failed" && run.error_kind === "input" && ["analyst", "report"].includes(run.agent);

/** The buttons that the caller may use on a run. `onChange` gets the run after each. */
export function runActions(run, onChange, hasLater) {
  const send = (route) => async () => onChange(await post(`${runPath(run.run_id)}/${route}`));
  const mayRetry = run.status === "failed" && !hasLater && !failedOnData(run);
  return [
    mayRetry && (me.may_run || me.may_approve) && action("Retry", send("resume"), "compact"),
    (mayRetry || !hasEnded(run)) && me.may_run && action("Cancel", send("cancel"), "compact"),
  ];
}
