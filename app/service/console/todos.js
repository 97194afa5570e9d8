import { follow, get, hasEnded, ignoreRequestError, me, post, startRun } from "./api.js";
import { h, pill, put, runLink } from "./dom.js";
import { brief, cost, when, withoutHints } from "./format.js";
import { action, askUser, choice, form, textInput } from "./forms.js";
import { liveList, nextOffset, PAGE_SIZE } from "./lists.js";
import { markdown } from "./markdown.js";
import { actingFor, isMine, mayWriteFor, owner } from "./people.js";
import { result } from "./result.js";
import { VERDICTS, waitCards } from "./waits.js";

const STATUSES = ["idea", "clarified", "dispatched", "waiting", "review", "failed", "accepted", "dropped"];
const CHOICES = new Map(Object.entries({
  ...VERDICTS, accept: "Accepted", redo: "Sent back", drop: "Dropped", answer: "Answered", cancel: "Cancelled", retry: "Retried", lapsed: "Not decided in time",
}));
const REVIEWS = { acceptance: [["accept", "Accept", "main"], ["redo", "Redo"], ["drop", "Drop", "danger"]], failure: [["redo", "Redo"], ["drop", "Drop", "danger"]] };

export async function todos(signal, query) {
  const reply = h("div", { "aria-live": "polite" });
  let told = new AbortController();
  const list = await liveList(signal, {
    query,
    load: (offset) => get("/todos", { executor: query.executor, status: query.status, offset, limit: PAGE_SIZE + 1 }),
    cursorOf: nextOffset,
    nothing: "No todos here.",
    draw: card,
  });

  /** Runs the secretary, and shows its reply and anything that it asks. */
  async function tell(input, todo = null) {
    const run = await startRun({ agent: todo?.secretary ?? "secretary", input, ...todo && actingFor(todo) });
    const [waits, outcome] = [waitCards(false), h(".card", pill(run.status))];
    told.abort();
    told = new AbortController();
    put(reply, waits.element, outcome).scrollIntoView({ block: "nearest" });
    follow(run.run_id, AbortSignal.any([signal, told.signal]), ({ kind, data }) => {
      if (kind !== "run") return;
      waits.update([data]);
      put(outcome, hasEnded(data) ? result(data) : h(".row", pill(data.status), runLink(run.run_id, "Watch it decide")));
      list.refresh().catch(ignoreRequestError);
    });
  }

  function review(todo, { id, kind }) {
    async function send({ option, details }) {
      if (option === "drop") return drop(todo);
      await post(`/todos/decisions/${id}`, { option, details, user: todo.user });
      await list.refresh();
    }
    const noEnter = (event) => event.key === "Enter" && event.preventDefault(); // it would press Accept
    return form(".row", send, textInput("details", "What a redo should change", { required: false, maxlength: 2000, placeholder: "What a redo should change", onkeydown: noEnter }),
      REVIEWS[kind].map(([value, label, tone = ""]) => h(`button.${tone}`, { name: "option", value }, label)));
  }

  async function drop(todo) {
    const effect = todo.dispatch || ["dispatched", "waiting"].includes(todo.status) ? "\n\nWhat is being done for it is cancelled." : "";
    if (!await askUser("Drop this todo?", brief(todo.requirement ?? todo.idea, 300) + effect, ["Drop it"])) return;
    await post(`/todos/${todo.id}/drop`, { user: todo.user });
    told.abort();
    put(reply);
    await list.refresh();
  }

  function card(todo) {
    const open = todo.decisions.filter(({ choice: made }) => !made);
    const command = (label, verb, tone) => action(label, () => tell(`${verb}:${todo.id}`, todo), tone);
    const mayStart = mayWriteFor(todo) && !todo.dispatch && ["idea", "clarified"].includes(todo.status);
    const mayDrop = mayWriteFor(todo) && ["idea", "clarified", "dispatched", "waiting"].includes(todo.status);
    const isHeld = todo.dispatch?.status === "waiting";
    return h("article.card.todo",
      h(".row", h("h2.grow.text", !isMine(todo) && h("span.quiet", `${owner(todo)}'s `), `${todo.id}. ${todo.requirement ?? todo.idea}`),
        todo.priority !== "normal" && pill(todo.priority), pill(todo.dispatch?.status ?? todo.status)),
      h("p.quiet.small", when(todo.created_at),
        todo.child && [" · ", runLink(todo.child, `Run by ${todo.executor}`), todo.usage?.steps > 0 && ` · ${cost(todo.usage)}`]),
      todo.details.length > 0 && [h("h3", "Asked for since"), h("ul", todo.details.map((detail) => h("li", detail)))],
      todo.criteria.length > 0 && [h("h3", "Accepted when"), h("ul", todo.criteria.map((criterion) => h("li", criterion)))],
      todo.result && [h("h3", todo.status === "failed" ? "What went wrong" : "Result"), h(".outcome", { tabindex: 0 }, todo.status === "failed" ? h("p.text", withoutHints(todo.result)) : markdown(todo.result).element)],
      todo.decisions.filter(({ choice: made }) => made).map(({ question, choice: made, person }) =>
        h(".happening.text", h("b", `${CHOICES.get(made) ?? `“${made}”`}${person ? ` by ${person}` : ""}`), question)),
      open.map((decision) => (decision.kind in REVIEWS ? (me.may_run || me.may_approve) && review(todo, decision)
        : h("p.notice", `${decision.question} `, runLink(todo.child, me.may_approve || (me.may_run && decision.kind === "question") ? "Decide" : "See it")))),
      todo.dispatch && h("p.notice", isHeld ? "Its dispatch waits for approval. " : "It is being dispatched. ", runLink(todo.dispatch.run_id, isHeld && me.may_approve ? "Decide" : "See it")),
      (mayStart || mayDrop) && h(".row", mayStart && [command("Dispatch", "dispatch", "main"), todo.status === "idea" && command("Clarify", "clarify")],
        mayDrop && action("Drop", () => drop(todo), "danger")));
  }

  async function send({ input }, element) {
    await tell(input);
    element.reset();
  }
  const executors = new Set([query.executor, ...(await get("/todos")).map((todo) => todo.executor)].filter(Boolean));
  return h(".narrow",
    h(".row", h("h1.grow", "Todos"), list.filters(choice("executor", "Agent", [["", "Any agent"], ...executors], query.executor),
      choice("status", "Status", [["", "Any status"], ...STATUSES], query.status))),
    me.may_run && form(".card.row", send, textInput("input", "Tell the secretary", { placeholder: "Something to get done" }), h("button.main", "Tell the secretary")),
    reply, list.element);
}
