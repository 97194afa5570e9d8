// The cards on which a person decides an approval or answers a question.
// What is approved must be what was seen, so an open card is never redrawn, and a decision doesn't move it.
import { get, hasEnded, ignoreRequestError, isAtWork, me, parse, post, runPath } from "./api.js";
import { argumentsForm } from "./arguments.js";
import { h, keepingFocus, put, runLink } from "./dom.js";
import { brief, capital, exact, shown, title, when, withoutHints } from "./format.js";
import { action, button, form, textInput } from "./forms.js";
import { askedBy } from "./people.js";

const BUTTONS = {
  approval: [["approve", "Approve", "main"], ["reject", "Reject", "danger"]],
  unknown_outcome: [["happened", "It happened"], ["again", "It didn't: run it again"], ["reject", "Drop it", "danger"]],
};
export const VERDICTS = { approve: "Approved", reject: "Rejected", happened: "Confirmed as done", again: "Sent again" };
const ARMING_MS = 500; // a click that was on its way when a card appeared decides nothing

// Two questions from one step have the same id.
const keyOf = (run, wait) => JSON.stringify([run.run_id, wait.id, wait.question]);
const asksNow = (run, wait) => run.status === "waiting" && run.waiting.some((each) => keyOf(run, each) === keyOf(run, wait));
const hasExpired = (wait) => wait.expires_at && new Date(wait.expires_at) < new Date();

/**
 * `update` takes the runs as they are now. With `linked`, each card names its run and links to it.
 * `onSettled` gets an ended run once one of its undos is settled, as no event tells of that.
 */
export function waitCards(linked, onSettled = () => {}) {
  const [cards, element] = [new Map(), h("div")];
  let updated = Promise.resolve();

  async function update(runs) {
    const listed = new Set();
    for (const given of runs.filter((each) => !isAtWork(each))) {
      // An ended run may still ask what became of one of its undos.
      const run = !given.waiting.length && given.undone.some(({ undone }) => !undone) ? await get(runPath(given.run_id)) : given;
      for (const wait of run.waiting.filter(({ kind }) => kind !== "timer" && kind !== "signal")) {
        const key = keyOf(run, wait);
        const known = cards.get(key);
        listed.add(key);
        if (known && (known.isOpen() || hasExpired(wait) || !await known.isAskedAgain())) continue;
        cards.set(key, waitCard(run, wait, linked, onSettled));
        element.append(cards.get(key).element);
      }
    }
    for (const [key, card] of cards) {
      if (card.isOpen() && (!listed.has(key) || hasExpired(card.wait))) await card.check();
    }
  }
  return { element, update: (runs) => (updated = updated.then(() => update(runs)).catch(ignoreRequestError)) };
}

function waitCard(run, wait, linked, onSettled) {
  const [element, controls] = [h("article.card.wait.open"), h("fieldset", { disabled: true })];
  const isOpen = () => element.matches(".open");
  function close(words, ...next) {
    if (element.matches(":has(~ .open)")) element.style.minHeight = `${element.getBoundingClientRect().height}px`;
    element.classList.remove("open");
    keepingFocus(element, () => put(controls, h("p", { role: "status" }, h("b", words)),
      h(".row", next, linked && runLink(run.run_id, "Follow the run"))));
  }
  async function expire(words) {
    const mayResume = (me.may_run || me.may_approve) && (await get(runPath(run.run_id))).status === "waiting";
    const resume = async () => {
      if ((await get(runPath(run.run_id))).status === "waiting") await post(`${runPath(run.run_id)}/resume`);
      close(`${words} The run has gone on without it.`);
    };
    close(words, mayResume && action("Go on without it", resume));
  }
  const { heading, ...checks } = (wait.kind === "question" ? question : approval)(run, wait, { controls, close, expire, onSettled });
  setTimeout(() => { controls.disabled = false; }, ARMING_MS);
  const facts = [linked && run.agent, askedBy(run, wait.kind === "approval" ? "asked" : "started"), linked && when(run.created_at)].filter(Boolean).join(" · ");
  put(element, facts && h("p.quiet.small", linked ? [`${facts} · `, runLink(run.run_id, brief(title(run)))] : capital(facts)),
    heading, wait.expires_at && h("p.quiet.small", `Deadline: ${when(wait.expires_at)}`), controls);
  return { element, wait, isOpen, ...checks };
}

function question(run, wait, { controls, close, expire }) {
  const input = textInput("answer", "Your answer");
  let isSending = false;

  /** Closes the card if it can't be answered any more, and returns whether it can. */
  async function check() {
    const now = await get(runPath(run.run_id));
    if (isSending || !input.isConnected) return false;
    if (hasExpired(wait)) await expire("This question expired before anyone answered.");
    else if (asksNow(now, wait)) return true;
    else if (now.status === "cancelled") close("Its run was cancelled, so it needs no answer.");
    else {
      const log = await get(`${runPath(run.run_id)}/explain`);
      const { data } = log.findLast((event) => event.kind === "answer" && shown(event.data.asked) === shown(wait.question)) ?? {};
      if (data) close(`Answered by ${data.by}: ${shown(data.answer)}`);
      else if (!isAtWork(now)) close("It no longer waits for this answer.");
    }
    return false;
  }
  async function send({ answer }) {
    if (!await check()) throw new Error("The run is busy. Try again in a moment.");
    isSending = true;
    await post(`${runPath(run.run_id)}/resume`, { answer: objectIn(answer) ?? answer, question: wait.id }).finally(() => { isSending = false; });
    close(`Answered by ${me.name}: ${answer}`);
  }
  put(controls, form(".row", send, input, h("button.main", "Answer")));
  if (!(me.may_run || me.may_approve)) put(controls, h("p.quiet", "It waits for someone who may answer."), h("div", { hidden: true }, input));
  // The same question may come twice, or a list of runs may be from before its answer.
  return { heading: h("h2.text", shown(wait.question)), check, isAskedAgain: async () => asksNow(await get(runPath(run.run_id)), wait) };
}

function objectIn(text) {
  try {
    const value = parse(text);
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The arguments, and beside each that was edited its earlier value. */
function argumentList(given, edited) {
  const now = edited ?? given;
  return h("dl", Object.keys({ ...given, ...now }).filter((name) => (given[name] ?? now[name]) != null).map((name) => {
    const [before, after] = [given, now].map((values) => (values[name] == null ? "(left out)" : exact(values[name])));
    return [h("dt", exact(name)), h("dd", after, before !== after && h("span.quiet", "  was ", h("s", before)))];
  }));
}

function approval(run, wait, { controls, close, expire, onSettled }) {
  const [path, values] = [`/approvals/${encodeURIComponent(wait.id)}`, h("div", argumentList(wait.arguments))];
  let [editor, isSending, wasEdited] = [null, false, false];

  async function check() {
    const { verdict, edited, reason, decided_by: by, decided_at: at, run_status: status } = await get(path);
    if (isSending) return; // an edit counts as approved until its run has judged it
    wasEdited = Boolean(edited);
    if (verdict === "expired") await expire("This expired before anyone decided, so the call will not be made.");
    else if (verdict === "withdrawn") close(`Its run ${status === "cancelled" ? "was cancelled" : "failed"}, so nothing is left to decide.`);
    else if (verdict) close(`${VERDICTS[verdict]}${edited ? " with changes" : ""} by ${by}, ${when(at)}${reason ? `: ${reason}` : "."}`);
    else if (status === "succeeded") close("Its run has ended, so nothing is left to decide.");
    else return;
    put(values, argumentList(wait.arguments, edited));
  }
  async function send({ decision, reason }) {
    const changes = decision === "approve" ? editor?.changes() : {};
    isSending = true;
    try {
      await post(path, { decision, reason: reason.trim() || null, ...changes });
      if (hasEnded(run)) onSettled(await get(runPath(run.run_id)));
    } finally {
      isSending = false;
      await check(); // if someone else was first, the card says what they decided
    }
  }
  // An edit that its run has refused opens the approval again.
  const isAskedAgain = async () => wasEdited && !(await get(path)).verdict;
  const [editing, toggle] = [h("div"), button("Edit", () => toggleEditor().catch(ignoreRequestError))];
  async function toggleEditor() {
    editor = editor ? null : argumentsForm((await get(path)).accepts, wait.arguments);
    put(values, !editor && argumentList(wait.arguments));
    put(editing, editor?.element).querySelector("input, select, textarea")?.focus();
    put(toggle, editor ? "Discard changes" : "Edit");
  }
  const noEnter = (event) => event.key === "Enter" && event.target.matches("input, select") && event.preventDefault(); // it would press Approve
  const buttons = BUTTONS[wait.kind].map(([value, label, tone = ""]) => h(`button.${tone}`, { name: "decision", value }, label));
  const reason = textInput("reason", "Reason", { required: false, maxlength: 2000, placeholder: "Reason, if you like" });
  put(controls, !me.may_approve ? h("p.quiet", "It waits for an approver.") : form("", send, h("div", { onkeydown: noEnter },
    editing, h(".row", reason, buttons, wait.kind === "approval" && Object.keys(wait.arguments).length > 0 && toggle))));
  const tool = h("code", wait.tool);
  const heading = h("h2", wait.kind === "approval" ? ["May it call ", tool, "?"] : ["Did ", tool, " happen?"]);
  return { heading: [heading, h("p.quiet.text", withoutHints(wait.message)), values], check, isAskedAgain };
}
