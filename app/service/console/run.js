import { follow, get, hasEnded, isAtWork, runPath } from "./api.js";
import { conversationLink } from "./conversation.js";
import { h, keepingFocus, pill, put, runLink } from "./dom.js";
import { brief, cost, counted, fileNames, title, when } from "./format.js";
import { graph, graphFromLog } from "./graph.js";
import { result, runActions } from "./result.js";
import { decisions, drafts, subgoals } from "./timeline.js";
import { waitCards } from "./waits.js";

export async function run(signal, query, id) {
  const [first, agents] = await Promise.all([get(runPath(id)), get("/agents")]);
  const agent = agents.find(({ name }) => name === first.agent)
    ?? graphFromLog(first.agent, await get(`${runPath(id)}/explain`));
  const scorers = new Map([...agents, agent].flatMap((each) => Object.entries(each.scorers ?? {})));
  const thread = first.agent === "analyst" ? await get("/runs", { thread: first.thread, outputs: false, limit: 1000 }) : [];
  const correction = thread.find((other) => other.replaces === id);
  const panels = [graph(agent), subgoals(), drafts(), decisions(first.agent, scorers)];
  const [drawing, tree, written, timeline] = panels.map((panel) => panel.element);
  const [facts, waits, outcome] = [h(".row.facts", { "aria-live": "polite" }), waitCards(false), h("div")];
  let last;

  function update(now) {
    waits.update([now]);
    if (last === (last = JSON.stringify(now))) return;
    const sleep = now.status === "waiting" && now.waiting.find(({ kind }) => kind === "timer");
    const awaited = now.status === "waiting" && now.waiting.find(({ kind }) => kind === "signal");
    keepingFocus(facts, () => put(facts, pill(now.status), runActions(now, update)));
    put(outcome, sleep && h("p.card", `It sleeps until ${when(sleep.until)}, and then goes on by itself.`),
      awaited && h("p.card", `It waits for the signal ${awaited.name}${awaited.expires_at ? `, until ${when(awaited.expires_at)}` : ""}.`),
      now.status === "waiting" && now.error && h("p.notice", now.error),
      hasEnded(now) && now.status !== "external" && h("section.card",
        correction && h("p.notice", "This answer was replaced by ", runLink(correction.run_id, "a corrected one"), "."), result(now)),
      !isAtWork(now) && h("p.quiet.small", `${counted(now.usage.steps, "step")} · ${cost(now.usage)}`));
  }

  update(first);
  follow(id, signal, (event) => {
    for (const panel of panels) panel.onEvent(event);
    if (event.kind === "run") update(event.data);
  }, (now) => hasEnded(now) && now.status !== "failed"); // someone may retry a failed run
  return [
    h("h1", brief(title(first), 200)),
    h("p.row.quiet", h("span", [first.agent, Array.isArray(first.input.sources) && fileNames(first.input.sources.map(String)), first.user, when(first.created_at)].filter(Boolean).join(" · ")),
      agent.conversational && !first.parent && h("a", { href: conversationLink(first) }, "Its conversation"),
      first.agent === "secretary" && h("a", { href: "#/todos" }, "The todos"),
      first.parent && runLink(first.parent, "Its parent")),
    facts,
    h(".watch", h("div", waits.element, outcome), h("aside", tree, h("section.card", drawing)), h("div", written, timeline)),
  ];
}
