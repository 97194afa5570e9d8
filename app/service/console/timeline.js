// A run's log: each decision with its scores and what followed, the subgoals, and the drafts.
import { bar, h, pill, put, runLink } from "./dom.js";
import { brief, capital, counted, inline, listed, number, seconds, shown, spaced, undoText, when, withoutHints } from "./format.js";
import { reason } from "./reasons.js";
import { VERDICTS } from "./waits.js";

const INTERNAL = ["slot", "execution", "call"];
const scored = (name, value) => [h("span", name), bar(value), h("span.number", value.toFixed(2))];

function parts(score, depth = 1) {
  const row = h(".part", scored(score.name, score.value));
  row.firstChild.style.paddingLeft = `${depth * 12}px`;
  return [row, score.parts.map((part) => parts(part, depth + 1))];
}

function candidate({ step, score, barred }, isChosen) {
  return h(`.candidate.${isChosen ? "chosen" : ""}`, h(".total", scored(barred ? `${step} (has failed)` : step, score.value)), parts(score));
}

function eventRow({ kind, data }) {
  const line = (head, text, more) => (more
    ? h("details.happening", h("summary", h("b", head), brief(text, 160)), h("pre", { tabindex: 0 }, more))
    : h(".happening.text", h("b", head), text));
  if (kind === "model") {
    const turns = [...data.prompt, data.reply].filter(Boolean)
      .map((turn) => `${turn.role}: ${turn.content || inline(turn.tool_calls ?? "")}`);
    const cost = `${number(data.input_tokens + data.output_tokens)} tokens, ${seconds(data.seconds)}`;
    return line("model", data.error ?? `${data.model}, ${cost}`, turns.join("\n\n"));
  }
  if (kind === "tool") {
    const outcome = data.error ? withoutHints(data.error.message) : data.value;
    return line(data.tool, `${brief(inline(data.arguments), 80)} → ${outcome?.columns && outcome.rows ? counted(outcome.row_count ?? outcome.rows.length, "row") : inline(outcome)}`, `${shown(data.arguments)}\n\n${shown(outcome)}`);
  }
  const by = data.by ? ` by ${data.by}` : "";
  if (kind === "child") return line("child run", runLink(data.run, data.of));
  if (kind === "waiting") return line("waiting", "for a person");
  if (kind === "timer") return !data.question && !data.answered && line("timer", data.expired ? "ran out" : `set for ${when(data.until)}`);
  if (kind === "branches") return line("branches", `${number(Object.keys(data.finished).length)} finished, and are kept for a retry`);
  if (kind === "undo") return line("undo", undoText(data));
  if (kind === "approval") {
    const edit = data.edited ? `, changed to ${inline(data.edited)}` : "";
    return line(data.tool, `${VERDICTS[data.decision]}${by}${edit}${data.reason ? `: ${data.reason}` : ""}`);
  }
  if (kind === "answer") return [data.asked != null && line("question", shown(data.asked)), line(`answer${by}`, shown(data.answer))];
  if (["resume", "cancel"].includes(kind)) return line(kind === "cancel" ? "cancelled" : "resumed", by);
  if (["call", "plan", "draft", "token"].includes(kind)) return null;
  if (kind === "offer") return line("tools offered", listed(Object.keys(data.tools)));
  if (kind === "recall") return line("recalled", listed(Object.entries(Object.groupBy(data.memories, (memory) => memory.kind)).map(([name, all]) => counted(all.length, name))) || "nothing");
  if (kind === "vote") return line("vote", listed(Object.entries(data.tally).map(([option, votes]) => `${brief(option, 80)}: ${votes}`)));
  const facts = Object.entries(data).filter(([name, value]) => value != null && value !== "" && !INTERNAL.includes(name));
  const plain = facts.filter(([, value]) => typeof value !== "object");
  return line(spaced(kind), brief(withoutHints(plain.map(([name, value]) => (facts.length > 1 ? `${spaced(name)}: ` : "") + inline(value)).join("; ")), 600),
    plain.length < facts.length && shown(Object.fromEntries(facts)));
}

/** `scorers` has the descriptions of the scorers, for the run's agent `owner` and for its subgraphs. */
export function decisions(owner, scorers, labelOf) {
  const element = h("section", { "aria-label": "Decisions" });
  // Subgraphs' and parallel branches' events are interleaved. A step's card is found by its execution,
  // or when it starts by the decision that chose it, or failing that by its agent.
  const [byExecution, unstarted, latest] = [new Map(), [], new Map()];

  // What an item of an `each` step did is folded under that item's note, such as a report's question.
  const [items, titles, running] = [new Map(), new Map(), new Map()];

  let isScored = false;

  function itemOf(execution) {
    const [, key, outer, place] = String(execution).match(/^((\d+:\w+)\/(\d+):item)\//) ?? [];
    if (key && !items.has(key)) {
      const title = titles.get(`${outer} ${place}`) ?? `Item ${Number(place) + 1}`;
      items.set(key, element.appendChild(h("details.card.item", h("summary", title))));
    }
    return items.get(key);
  }
  function cardOf({ agent, data }) {
    for (const path = String(data.execution ?? data.slot).split("/"); path.length; path.pop()) {
      if (byExecution.has(path.join("/"))) return byExecution.get(path.join("/")).card;
    }
    return latest.get(agent) ?? latest.get(owner) ?? element;
  }
  function onEvent(event) {
    const { kind, agent, step, data } = event;
    if (kind === "note" && agent === owner && Number.isInteger(data.item)) {
      titles.set(`${running.get(step)} ${data.item}`, data.message);
    } else if (kind === "decision") {
      isScored ||= agent === owner;
      if (agent !== owner && !data.chosen && items.size) return; // an item's end says nothing new
      const steps = (data.parallel ?? [data.chosen]).map((name) => ({ name, status: h("span.row.small.quiet") }));
      const card = h(`article.card.decision.${agent === owner ? "" : "inner"}`,
        steps.map(({ name, status }) => h(".row", h("h3", name ? capital(spaced(name)) : "The end"), h("span.quiet.small.grow", agent !== owner && `in ${agent}`), status)),
        h("p.reason", reason(data, scorers.get(agent))),
        data.candidates.length > 0 && h("details.scores", h("summary", "Scores"),
          data.candidates.map((each) => candidate(each, steps.some(({ name }) => name === each.step)))),
        labelOf(data));
      unstarted.push(...steps.map((each) => ({ ...each, agent, card })));
      latest.set(agent, element.appendChild(card));
    } else if (kind === "step") {
      const key = data.execution ?? `${agent} ${step}`; // older logs have no executions
      if (data.status === "running" && agent === owner && !isScored) { // a plain graph's node has no decision
        const status = h("span.row.small.quiet");
        const card = h("article.card", h(".row", h("h3.grow", step), status));
        unstarted.push({ name: step, status, agent, card });
        latest.set(agent, element.appendChild(card));
      }
      const at = data.status === "running" ? unstarted.findIndex((each) => each.agent === agent && each.name === step) : -1;
      if (at >= 0) byExecution.set(key, ...unstarted.splice(at, 1));
      if (at >= 0) itemOf(key)?.append(byExecution.get(key).card);
      if (agent === owner) running.set(step, key);
      if (byExecution.has(key)) put(byExecution.get(key).status, data.seconds != null && seconds(data.seconds), pill(data.status));
      if (data.error) cardOf(event).append(h("p.problem.small", withoutHints(data.error)));
    } else if (kind === "run") {
      for (const busy of data.status === "running" ? [] : element.querySelectorAll(".pill.busy, .pill.warn")) busy.replaceWith(pill(data.status));
    } else {
      cardOf(event).append(...[eventRow(event)].flat().filter(Boolean));
    }
  }
  return { element, onEvent };
}

export function subgoals() {
  const element = h("section.card", { hidden: true });
  const branch = (all, parent) => h("ul.tree", all.filter((goal) => goal.parent === parent).map((goal) =>
    h("li", pill(goal.status), " ", goal.text, goal.note && h(".quiet.small", brief(goal.note, 200)),
      all.some((other) => other.parent === goal.id) && branch(all, goal.id))));
  let goals = [];

  function onEvent({ kind, data }) {
    if (kind === "plan") goals = data.subgoals;
    else if (kind === "reflection" && data.verdict === "done") goals = goals.map((goal) => (goal.id === data.subgoal ? { ...goal, status: "done" } : goal));
    else return;
    put(element, h("h2", "Subgoals"), branch(goals, null)).hidden = !goals.length;
  }
  return { element, onEvent };
}

const WRITERS = new Map(Object.entries({
  write_guided: "planned by rules", read_otherwise: "the other reading", pick_measure: "with the model's measure", write_flat: "the model's own query",
  recall: "from a correction", generate: "first draft", improve: "improved", mend: "repaired by code",
}));
const comparable = (text) => text.replace(/[\s;]+/g, " ").trim();

export function drafts() {
  const [row, note, written] = [h(".drafts", { tabindex: 0 }), h("p.quiet.small", "Every draft is checked, and only the best for each question or text is used."), []];
  const element = h("section.card", { hidden: true }, h("h2", "Drafts"), note, row);

  let hasItems = false;

  /** Marks the draft that became the output. */
  function conclude({ sql, text }) {
    if (typeof (sql ?? text) !== "string") return;
    const used = written.find((draft) => comparable(draft.text) === comparable(sql ?? text));
    for (const draft of written) {
      put(draft.verdict, draft === used ? h("span.pill.good", sql ? "this one ran" : "used") : pill("not used"));
      draft.card.classList.toggle("chosen", draft === used);
    }
    if (!sql) return;
    put(note, used ? written.length > 1 && "The answer comes from the marked query. Any other failed a check, or was run only to compare."
      : "The query that ran is shown with the answer. It is the model's draft, rewritten for this database and its names.");
    if (!used) for (const draft of written) put(draft.verdict);
  }
  function onEvent({ kind, data }) {
    if (kind === "run" && data.output && written.length) conclude(data.output);
    if (kind === "note" && Number.isInteger(data.item)) hasItems = true; // their drafts are too many to compare
    if (kind !== "draft" || hasItems) return;
    element.hidden = false;
    const verdict = h("span");
    const card = row.appendChild(h("article.draft",
      h(".row", h("h3.grow", `Round ${data.round}, ${WRITERS.get(data.by) ?? spaced(data.by)}`), verdict, data.score.toFixed(2)),
      bar(data.score), h("p.text", data.text), h("p.quiet.small", data.comments)));
    written.push({ text: data.text, card, verdict });
  }
  return { element, onEvent };
}
