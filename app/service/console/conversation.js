// What Ask and Chat share: the list of conversations, and the turns of one.
import { every, follow, get, hasEnded } from "./api.js";
import { h, keyed, put } from "./dom.js";
import { brief, counted, fileNames, title, when } from "./format.js";
import { action } from "./forms.js";
import { isMine, owner } from "./people.js";
import { followEnd } from "./scrolling.js";
import { turn } from "./turn.js";

const PAGE_SIZE = 20;

export const conversationLink = ({ agent, thread }) => `#/${agent === "analyst" ? "ask" : "chat"}/${encodeURIComponent(thread)}`;

/** A part of the sidebar. On a phone it starts closed. */
export const sidePanel = (heading, ...children) =>
  h("details.panel", { open: matchMedia("(min-width: 861px)").matches }, h("summary", heading), children);

/** `currentThread()` names the conversation that is on the page. */
export async function conversationList(signal, agents, currentThread) {
  const [list, empty] = [h("ul.threads"), h("p.quiet.small", "None yet.")];
  const fill = keyed(list, (each) => h("li", h("a", { href: conversationLink(each), "aria-current": each.isCurrent && "page" },
    brief(title(each), 70),
    h("span.quiet.small", `${each.input.sources ? fileNames(each.input.sources) : each.agent} · ${counted(each.turns, "turn")}`),
    h("span.quiet.small", `${isMine(each) ? "" : `${owner(each)} · `}${when(each.last_at)}`))));
  let [earlier, pages] = [[], 1];
  const more = action("Show older", () => refresh(++pages), "plain");

  async function refresh() {
    for (let page = 0; page < pages; page++) {
      earlier[page] = await get("/threads", { agent: agents, limit: PAGE_SIZE + 1, offset: page * PAGE_SIZE });
    }
    fill(earlier.flatMap((page) => page.slice(0, PAGE_SIZE)).map((each) => ({ ...each, isCurrent: each.thread === currentThread() })));
    more.hidden = earlier.at(-1).length <= PAGE_SIZE;
    empty.hidden = earlier[0].length > 0;
  }
  await refresh();
  every(15000, signal, refresh);
  return { element: sidePanel("Conversations", empty, list, more), refresh };
}

/**
 * The turns of a conversation, each with its `extras`. `last` is its latest run.
 * `add` shows a new run, and starts afresh if that is on another thread.
 */
export async function conversation(signal, thread, extras) {
  const list = h("div", { role: "log" });
  const older = action("Show earlier turns", loadEarlier, "plain");
  let [turns, followed, left] = [[], Promise.resolve(), new AbortController()];
  const self = { element: h("div", older, list), add, get last() { return turns.at(-1)?.run; } };
  // An analyst's answer is read from its top, and a chat at its end.
  const view = followEnd(list, signal, () => (self.last?.agent === "analyst" && hasEnded(self.last) ? list.lastChild : null));

  // A thread's runs execute in order, and a browser has few connections, so one is followed at a time.
  function watch(runId, onEvent) {
    const ends = AbortSignal.any([signal, left.signal]);
    followed = followed.then(() => follow(runId, ends, onEvent));
  }
  function onChange() {
    const runs = turns.map(({ run }) => run);
    turns.forEach(({ run, place }, at) => place({
      isReplaced: runs.some(({ replaces }) => replaces === run.run_id),
      hasLater: at < runs.length - 1,
      blocker: runs.slice(0, at).find((earlier) => !hasEnded(earlier)),
    }));
    view.move();
  }
  const turnOf = (run) => turn(run, { watch, extras, onChange });

  async function loadEarlier() {
    const found = thread ? await get("/runs", { thread, before: turns[0]?.run.run_id, limit: PAGE_SIZE + 1 }) : [];
    const earlier = found.slice(0, PAGE_SIZE).reverse().map(turnOf);
    turns = [...earlier, ...turns];
    list.prepend(...earlier.map((each) => each.element));
    older.hidden = found.length <= PAGE_SIZE;
    for (const each of earlier) each.start();
  }
  function add(run) {
    if (signal.aborted || turns.some((each) => each.run.run_id === run.run_id)) return;
    if (run.thread !== thread) {
      left.abort();
      [thread, turns, left, older.hidden] = [run.thread, [], new AbortController(), true];
      put(list);
      history.pushState(null, "", conversationLink(run));
    }
    turns.push(turnOf(run));
    list.append(turns.at(-1).element);
    turns.at(-1).start();
    view.restart();
  }
  await loadEarlier();
  if (thread && !self.last) throw new Error("There is no such conversation.");
  return self;
}
