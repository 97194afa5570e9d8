import { get, ignoreRequestError, key, me, startRun } from "./api.js";
import { conversation, conversationList } from "./conversation.js";
import { h } from "./dom.js";
import { title } from "./format.js";
import { action, choice, form } from "./forms.js";
import { actingFor, isMine, mayWriteFor, ownerNotice } from "./people.js";

export async function chat(signal, query, thread) {
  const agents = (await get("/agents")).filter((agent) => agent.conversational && agent.name !== "analyst").map(({ name }) => name);
  const talk = await conversation(signal, thread, (run, hasLater) => ({
    after: run.status === "failed" && hasLater && mayWriteFor(run) && h(".options", action("Send it again", () => send({ message: title(run) }), "compact")),
  }));
  const threads = await conversationList(signal, agents, () => talk.last?.thread);
  const agent = choice("agent", "Agent", agents);
  // Several people may hold keys that have no user, so what they say is nobody's memory.
  const user = me.user ?? (key() ? null : "default");
  const invitation = `Choose an agent, and say something.${user ? "" : " Your key has no user, so nothing is remembered from one conversation to the next."}`;
  const welcome = h("p.card.empty", me.may_run ? invitation : "Choose a conversation to read. Your key can't start one.");
  const input = h("textarea.grow", { name: "message", "aria-label": "Your message", placeholder: "Your message", rows: 1, required: true, autofocus: true, onkeydown });

  /** Enter sends, and with Shift it starts a line. */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    input.form.requestSubmit();
  }
  /** A conversation stays with its agent. */
  function showAgent() {
    agent.hidden = welcome.hidden = true;
    input.placeholder = `Your message to ${talk.last.agent}`;
  }
  async function send({ message }) {
    const last = talk.last ?? { user: me.user, agent: agent.value };
    const whose = isMine(last) ? { user } : actingFor(last);
    talk.add(await startRun({ agent: last.agent, input: message, thread: last.thread, ...whose }));
    if (input.value === message) input.value = "";
    showAgent();
    threads.refresh().catch(ignoreRequestError);
  }
  if (thread) showAgent();
  return h(".sided", h(".row.heading", h("h1.grow", "Chat"), me.may_run && h("a", { href: "#/chat" }, "New conversation")),
    h("aside", threads.element),
    h("div", welcome, talk.element, (talk.last ? mayWriteFor(talk.last) : me.may_run)
      ? form(".card.row.composer", send, ownerNotice(talk.last), agent, input, h("button.main", "Send")) : ownerNotice(talk.last)));
}
