import { follow, get, hasEnded, ignoreRequestError, isAtWork, me, runPath } from "./api.js";
import { conversationLink } from "./conversation.js";
import { h, keepingFocus, pill, put, runLink } from "./dom.js";
import { brief, cost, counted, fileNames, title, when, withoutHints } from "./format.js";
import { graph, graphFromLog } from "./graph.js";
import { askedBy } from "./people.js";
import { secondTry } from "./reports.js";
import { failedOnData, result, runActions, waitText } from "./result.js";
import { decisions, drafts, subgoals } from "./timeline.js";
import { labeller } from "./tuning.js";
import { waitCards } from "./waits.js";

export async function run(signal, query, id) {
  const [first, agents] = await Promise.all([get(runPath(id)), get("/agents")]);
  const agent = agents.find(({ name }) => name === first.agent)
    ?? graphFromLog(first.agent, await get(`${runPath(id)}/explain`));
  const scorers = new Map([...agents, agent].flatMap((each) => Object.entries(each.scorers ?? {})));
  const thread = await get("/runs", { thread: first.thread, outputs: false, limit: 1000 });
  const correction = thread.find((other) => other.replaces === id);
  const place = thread.findIndex((other) => other.run_id === id); // the newest is first
  const [hasLater, blocker] = [place > 0, thread.slice(place + 1).findLast((other) => !hasEnded(other))];
  const panels = [graph(agent), subgoals(), drafts(), decisions(first.agent, scorers, labeller(id))];
  const [drawing, tree, written, timeline] = panels.map((panel) => panel.element);
  const [facts, waits, outcome, again] = [h(".row.facts", { "aria-live": "polite" }), waitCards(false, update), h("div"), h("div")];
  let last;

  function update(now) {
    waits.update([now]);
    if (last === (last = JSON.stringify(now))) return;
    const awaited = waitText(now, blocker);
    if (now.agent === "report" && failedOnData(now) && me.may_run) secondTry(signal, now).then((parts) => put(again, parts), ignoreRequestError);
    keepingFocus(facts, () => put(facts, pill(now.status), runActions(now, update, hasLater)));
    put(outcome, awaited && h("p.card", awaited),
      now.status === "waiting" && now.error && h("p.notice", withoutHints(now.error)),
      hasEnded(now) && now.status !== "external" && h("section.card",
        correction && h("p.notice", "This answer was replaced by ", runLink(correction.run_id, "a corrected one"), "."), result(now)), again,
      !isAtWork(now) && h("p.quiet.small", `${counted(now.usage.steps, "step")} · ${cost(now.usage)}`));
  }

  update(first);
  follow(id, signal, (event) => {
    for (const panel of panels) panel.onEvent(event);
    if (event.kind === "run") update(event.data);
  }, (now) => hasEnded(now) && now.status !== "failed"); // someone may retry a failed run
  return [
    h("h1", brief(title(first), 200)),
    h("p.row.quiet", h("span", [first.agent, Array.isArray(first.input.sources) && fileNames(first.input.sources.map(String)), askedBy(first), when(first.created_at)].filter(Boolean).join(" · ")),
      agent.conversational && !first.parent && h("a", { href: conversationLink(first) }, "Its conversation"),
      first.agent === "secretary" && h("a", { href: "#/todos" }, "The todos"),
      first.parent && runLink(first.parent, "Its parent")),
    facts,
    h(".watch", h("div", waits.element, outcome), h("aside", tree, h("section.card", drawing)), h("div", written, timeline)),
  ];
}
