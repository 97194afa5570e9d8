import { get, me, startRun } from "./api.js";
import { conversationLink } from "./conversation.js";
import { h, pill, runLink, table } from "./dom.js";
import { brief, money, number, seconds, title, when } from "./format.js";
import { choice, form, textInput } from "./forms.js";
import { liveList, PAGE_SIZE } from "./lists.js";

const STATUSES = ["queued", "running", "waiting", "succeeded", "failed", "cancelled"];

export async function runs(signal, query) {
  const agents = await get("/agents");
  const names = agents.map(({ name }) => name);
  const frame = h(".card.list.runs", table("Runs", ["Task", "Agent", "Status", "Started", "Time", "Tokens", "Cost"], [], [4, 5, 6]));
  const hasConversation = (run) => !run.parent && agents.some((agent) => agent.name === run.agent && agent.conversational);
  const list = await liveList(signal, {
    query,
    load: (before) => get("/runs", { agent: query.agent, status: query.status, search: query.search?.trim(), outputs: false, before, limit: PAGE_SIZE + 1 }),
    cursorOf: (found) => found.at(-1).run_id,
    frame,
    body: frame.querySelector("tbody"),
    nothing: "No runs here.",
    draw: (run) => h("tr", h("td", runLink(run.run_id, brief(title(run), 90))),
      h("td", hasConversation(run) ? h("a.quiet", { href: conversationLink(run), title: "Its conversation" }, run.agent) : run.agent),
      h("td", pill(run.status)), h("td.quiet", when(run.created_at)),
      [seconds(run.usage.seconds), number(run.usage.tokens), money(run.usage.cost)].map((text) => h("td.number", text))),
  });
  async function start(given) {
    location.hash = `#/run/${(await startRun(given)).run_id}`;
  }
  return [
    h("h1", "Runs"),
    me.may_run && form(".card.row", start, choice("agent", "Agent to run", names.filter((name) => !["analyst", "report"].includes(name))),
      textInput("input", "Task", { placeholder: "Give it a task" }), h("button.main", "Run")),
    list.filters(textInput("search", "Search", { type: "search", required: false, maxlength: 200, placeholder: "Search tasks and errors, or paste an id", value: query.search }),
      choice("agent", "Agent", [["", "Any agent"], ...names], query.agent), choice("status", "Status", [["", "Any status"], ...STATUSES], query.status)),
    list.element,
  ];
}
