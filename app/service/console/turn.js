// One turn of a conversation: the message, what happens while its run works, and the result.
import { get, hasEnded, ignoreRequestError, runPath } from "./api.js";
import { h, keepingFocus, pill, put, runLink } from "./dom.js";
import { fileNames, spaced, title } from "./format.js";
import { investigation } from "./investigation.js";
import { markdown } from "./markdown.js";
import { chosenText } from "./reading.js";
import { result, runActions, waitText } from "./result.js";
import { waitCards } from "./waits.js";

/**
 * `extras(run, hasLater)` gives an ended run's `readings` and what comes `after` its result.
 * `place` tells the turn of the runs around it. `onChange` is called when its status changes.
 */
export function turn(run, { watch, extras, onChange }) {
  const [waits, body, step, streamed] = [waitCards(false, update), h(".card"), h("span.quiet.small.grow"), h(".streamed")];
  const element = h(".turn", h(".question", run.on_behalf && h("b.small", `${run.by} wrote`), h("p.text", title(run))), waits.element, body);
  const source = run.input.sources && h("span.quiet", `From ${fileNames(run.input.sources)}${chosenText(run.input.options)}`);
  const [queries, replies] = [run.agent === "analyst" && investigation(), new Map()];
  let [around, drawn] = [{}, null];

  function draw() {
    if (drawn === (drawn = JSON.stringify([run.status, run.undone, around.isReplaced, run.status === "failed" && around.hasLater, run.status === "queued" && around.blocker?.status]))) return;
    const link = runLink(run.run_id, hasEnded(run) ? "See how it decided" : "Watch it decide");
    if (run.status !== "running") put(step, waitText(run, around.blocker));
    const footer = h(".row.small.footer", hasEnded(run) ? source : [pill(run.status), step], link, !around.isReplaced && runActions(run, onAction, around.hasLater));
    const { readings, after } = (hasEnded(run) && !around.isReplaced && extras(run, around.hasLater)) || {};
    keepingFocus(body, () => put(body, !hasEnded(run) ? [queries?.element, streamed]
      : around.isReplaced ? h("details", h("summary", pill("replaced"), " A corrected answer follows."), result(run))
      : [result(run, readings), after], footer));
  }
  function update(now) {
    run = now;
    keepSaid();
    waits.update([now]);
    onChange();
  }
  /** What it said before it turned to a person stays above that card. */
  function keepSaid() {
    if (run.status === "waiting" && streamed.firstChild) waits.element.insertBefore(h(".card.said", streamed.firstChild), waits.element.querySelector(".open"));
  }
  function onText({ reply: id, text, start }) {
    if (!replies.has(id)) {
      replies.set(id, { ...markdown(), characters: [] });
      put(streamed, replies.get(id).element);
    }
    const { characters, show } = replies.get(id);
    if (start > characters.length) catchUp();
    [...text].forEach((character, at) => { characters[start + at] = character; });
    show(characters.join(""));
    keepSaid();
  }
  /** Gets the start of a reply that began before this page listened. */
  async function catchUp() {
    const heard = await get(`${runPath(run.run_id)}/reply`).catch(ignoreRequestError);
    if (heard && (!replies.size || replies.has(heard.reply))) onText({ ...heard, start: 0 });
  }
  function onEvent(event) {
    if (event.kind === "run") update(event.data);
    if (event.kind === "run" && !hasEnded(run) && !queries && !replies.size) catchUp();
    if (event.kind === "step" && run.status !== "waiting") put(step, spaced(event.step));
    if (event.kind === "token" && !queries) onText(event.data);
    if (queries) queries.onEvent(event);
  }
  function onAction(now) {
    update(now);
    if (!hasEnded(now)) watch(run.run_id, onEvent);
  }
  function place(now) {
    around = now;
    draw();
  }
  return { element, start: () => onAction(run), place, get run() { return run; } };
}
