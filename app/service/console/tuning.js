// Labels on decisions, and the page where they become new values for an agent's tunables.
import { get, me, post, remove, runPath } from "./api.js";
import { h, keepingFocus, put, runLink, table } from "./dom.js";
import { brief, capital, counted, inline, listed, percent, spaced, when, withoutHints } from "./format.js";
import { action, choice, form } from "./forms.js";

const CHANGES_SHOWN = 20;
const agentPath = (name) => `/agents/${encodeURIComponent(name)}`;
const named = (steps) => listed(steps.map(spaced)) || "the end";
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6 });
const label = (id, at, steps) => post(`${runPath(id)}/labels`, { step: steps, at });

/** Returns a function that draws the label of one of this run's decisions, from its event's data. */
export function labeller(id) {
  const stored = get(`${runPath(id)}/labels`).catch(() => []);
  return ({ steps: before, candidates, chosen, parallel, picker, tunables, version }) => {
    const open = candidates.filter(({ barred }) => !barred).map(({ step }) => step);
    if (before == null || !open.length) return null; // a subgraph's, or nothing to choose from
    const [element, at] = [h(".row.small.label"), before + 1];
    const values = tunables && h("span.quiet.grow", `${version ? `Version ${version}` : "Default values"}: `,
      Object.entries(tunables).map(([name, value]) => `${spaced(name)} ${figure(value)}`).join(", "));

    function show(given) {
      const takeBack = () => remove(`${runPath(id)}/labels/${at}`).then(() => show());
      keepingFocus(element, () => put(element, values,
        given && h("span.pill.good", { title: `By ${given.by}` }, `Labelled: ${named(given.steps)}`),
        me.may_approve && [h("button.plain", { onclick: () => edit(given), "aria-label": `Label step ${at}` }, given ? "Change" : "Label"),
          given && action("Remove", takeBack, "plain", `Remove the label of step ${at}`)]));
    }
    function edit(given) {
      const [now, takesMany] = [given?.steps ?? parallel ?? [chosen].filter(Boolean), picker.startsWith("every")];
      const option = (step, text, checked) => h("label", h("input", { type: takesMany ? "checkbox" : "radio", name: "step", value: step, checked }), " ", text);
      const save = async (_, sent) => show(await label(id, at, new FormData(sent).getAll("step").filter(Boolean)));
      put(element, form(".row", save, h("b", "It should be"),
        open.map((step) => option(step, spaced(step), now.includes(step))), !takesMany && option("", "the end", !now.length),
        h("button.compact", "Save"), h("button.plain", { type: "button", onclick: () => show(given) }, "Cancel")));
      (element.querySelector(":checked") ?? element.querySelector("input")).focus();
    }
    stored.then((labels) => show(labels.find((each) => each.at === at)));
    return element;
  };
}

function closeDecision({ run_id: id, at, input, then, now, tunable, distance }) {
  const verdict = h(".row");
  const answer = (steps) => action(capital(named(steps)), async () => {
    await label(id, at, steps);
    keepingFocus(verdict, () => put(verdict, h("span.pill.good", `Labelled: ${named(steps)}`), h("button.plain", { onclick: ask }, "Change")));
  }, "compact");
  const ask = () => keepingFocus(verdict, () => put(verdict, h("span.small", "Which is right?"), answer(then), answer(now)));
  ask();
  const given = Object.entries(input).map(([name, value], _, all) => (all.length > 1 || typeof value !== "string" ? `${spaced(name)}: ` : "") + inline(value));
  return h("article.card", h("h3", runLink(id, brief(given.join(", "), 160) || id)),
    h("p.quiet.small", `Step ${at} was ${named(then)}. It would be ${named(now)} if “${spaced(tunable)}” moved by ${percent(distance, distance < 0.02 ? 1 : 0)} of its range.`), verdict);
}

function proposal({ notes, problem, version, current, values, held_out: heldOut, before, after, changes, decisions }) {
  const warnings = notes.map((note) => h("p.notice", withoutHints(note)));
  if (problem) return [warnings, h("p", problem)];
  const isAsLabelled = (change) => change.label?.join() === change.now.join();
  const shown = changes.toSorted((a, b) => isAsLabelled(a) - isAsLabelled(b)).slice(0, CHANGES_SHOWN);
  return [warnings, h("h2", `Version ${version}`),
    h("p", `On ${counted(heldOut, "held-out label")}: ${percent(before)} right before, and ${percent(after)} after.`),
    table("Values", ["Tunable", "Now", "Proposed"], Object.keys(values).map((name) => [spaced(name), figure(current[name]), figure(values[name])]), [1, 2]),
    h("details", h("summary", `${changes.length} of ${counted(decisions, "past decision")} would change`),
      table("Changes", ["Run", "Was", "Would be", "Label"], shown.map((each) =>
        [runLink(each.run_id, `${each.run_id.slice(0, 8)}, step ${each.at}`), named(each.then), named(each.now), each.label ? named(each.label) : "none"])),
      changes.length > shown.length && h("p.quiet.small", `These are the first ${shown.length}.`))];
}

function versionCard(each, isLastApplied, release) {
  const mayApply = me.role === "admin" && each.status !== "in use";
  const about = (text) => `${text}: version ${each.version}`;
  return h("article.card.stack",
    h(".row", h("h3.grow", `Version ${each.version}`),
      h(`span.pill.${{ "in use": "good", canary: "warn" }[each.status] ?? ""}`, each.status, each.share && ` at ${percent(each.share)}`)),
    h("p", Object.entries(each.values).map(([name, value]) => `${spaced(name)} ${figure(value)}`).join(", ") || "The default values"),
    h("p.quiet.small", `${when(each.created_at)}, from ${counted(each.labels, "label")}: ${percent(each.before)} right before, ${percent(each.after)} after. ${each.reason ?? ""}`),
    h(".row", mayApply && each.status !== "canary" && action("Start a canary", () => release("apply", { version: each.version }), "main", about("Start a canary")),
      mayApply && action("Use for all runs", () => release("apply", { version: each.version, share: 100 }), "", about("Use for all runs")),
      me.role === "admin" && isLastApplied && action("Roll back", () => release("rollback"), "danger", about("Roll back"))));
}

export async function tuning(signal, query) {
  const [agents, [latest]] = await Promise.all([get("/agents"), get("/runs", { limit: 1, outputs: false })]);
  const names = agents.map(({ name }) => name);
  const agent = [query.agent, latest?.agent].find((name) => names.includes(name)) ?? names[0];
  const [path, current, stored, result, close] = [agentPath(agent), h("p.quiet.small"), h("div"), h("section.card", { hidden: true, "aria-live": "polite" }), h("div")];

  function showValues({ current: values, versions }) {
    const lastApplied = versions.find(({ status }) => status === "canary") ?? versions.find(({ status }) => status === "in use");
    const release = async (verb, body) => {
      showValues(await post(`${path}/values/${verb}`, body));
      result.hidden = true;
    };
    const numbers = Object.entries(values).map(([name, value]) => `${spaced(name)} ${figure(value)}`);
    put(current, numbers.length > 0 && `In use: ${numbers.join(", ")}.`);
    keepingFocus(stored, () => put(stored, versions.map((each) => versionCard(each, each === lastApplied, release))));
  }
  async function showClosest() {
    const found = await get(`${path}/decisions`, { limit: 10 });
    put(close, found.length ? found.map(closeDecision) : h("p.card.empty", "This agent has no unlabelled decision that a tunable could change."));
  }
  async function tune() {
    put(result, proposal(await post(`${path}/tune`))).hidden = false;
    showValues(await get(`${path}/values`));
  }

  await Promise.all([get(`${path}/values`).then(showValues), me.may_approve && showClosest()]);
  const picker = choice("agent", "Agent", names, agent);
  picker.addEventListener("change", () => { location.hash = `#/tuning?${new URLSearchParams({ agent: picker.value })}`; });
  return h(".narrow", h("h1", "Tuning"),
    h("p.quiet", "Say which step was right, and the agent's numbers are fitted to your labels. No run changes until an admin releases them."),
    h(".row", picker, me.may_approve && action("Tune from the labels", tune, "main")), h("p"), current, result, stored,
    me.may_approve ? [h("h2", "Closest decisions"), h("p.quiet.small", "Those that came closest to going another way are first, as their labels teach the most."), close, action("Show the next ones", showClosest)]
      : h("p.card.empty", "Labelling takes the key of an approver or an admin."));
}
