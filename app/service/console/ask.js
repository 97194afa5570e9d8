import { ignoreRequestError, me, post, runPath, startRun } from "./api.js";
import { conversation, conversationList } from "./conversation.js";
import { correctionForms, correctionList, readingButtons } from "./corrections.js";
import { h, put } from "./dom.js";
import { dataPicker } from "./files.js";
import { fileNames, title } from "./format.js";
import { action, form, textInput } from "./forms.js";
import { actingFor, mayWriteFor, ownerNotice } from "./people.js";
import { failedOnData } from "./result.js";

const areSame = (one, other) => JSON.stringify(one.toSorted()) === JSON.stringify(other.toSorted());

export async function ask(signal, query, thread) {
  const [subject, suggestions, whose] = [h("p.small.subject", { role: "status" }), h("div"), h(".whose")];
  const input = textInput("question", "Your question", { autofocus: true, maxlength: 2000, placeholder: "Ask a question" });
  const talk = await conversation(signal, thread, (run, hasLater) => me.may_run && {
    readings: readingButtons(run, (sql) => correct(run, sql)),
    after: [
      correctionForms(run, (sql) => correct(run, sql)),
      questionButtons(run.output?.suggestions ?? []),
      (run.status === "cancelled" || (run.status === "failed" && (hasLater || failedOnData(run)) && !run.output?.choices))
        && h(".options", action("Ask it again", () => start(title(run)), "compact")),
    ],
  });
  const [threads, corrections, data] = await Promise.all([
    conversationList(signal, ["analyst"], () => talk.last?.thread),
    correctionList(signal),
    me.may_run && dataPicker(signal, talk.last?.input, { onChoice: describeSubject, onRead: suggest, onUpload: () => input.focus() }),
  ]);

  /** A conversation is about one set of files. */
  function continues(sources) {
    return Boolean(talk.last) && mayWriteFor(talk.last) && areSame(talk.last.input.sources ?? [], sources);
  }
  function describeSubject({ sources }) {
    const isNew = talk.last && sources.length > 0 && !continues(sources);
    subject.className = `small subject ${isNew ? "notice" : "quiet"}`;
    put(subject, !sources.length ? "No file is chosen."
      : isNew ? `Your next question starts a new conversation, about ${fileNames(sources)}.`
      : `${talk.last ? "Following up on" : "About"} ${fileNames(sources)}`);
    put(suggestions);
    put(whose, ownerNotice(talk.last));
  }
  async function suggest(chosen, isCurrent) {
    const questions = continues(chosen.sources) ? [] : await post("/suggestions", chosen).catch(ignoreRequestError);
    if (isCurrent() && !continues(chosen.sources)) put(suggestions, questionButtons(questions?.slice(0, 4) ?? []));
  }
  function questionButtons(questions) {
    return questions.length > 0 && h(".row.options", h("span.quiet.small", "Try"), questions.map((question) => action(question, () => start(question), "compact")));
  }
  async function start(question) {
    const chosen = await data.chosen();
    const earlier = continues(chosen.sources) && { thread: talk.last.thread, ...actingFor(talk.last) };
    const run = await startRun({ agent: "analyst", input: { question, ...chosen }, ...earlier });
    if (input.value === question) input.value = "";
    talk.add(run);
    describeSubject(chosen);
    input.focus({ preventScroll: true });
    threads.refresh().catch(ignoreRequestError);
  }
  async function correct(run, sql) {
    const again = await startRun({ sql }, `${runPath(run.run_id)}/correct`);
    talk.add(again);
    data.choose(again.input.sources);
    input.focus({ preventScroll: true });
    await Promise.all([threads.refresh(), corrections.refresh()]);
  }

  return h(".sided", data ? data.dropHandlers : {},
    h(".row.heading", h("h1.grow", "Ask your data"), data && h("a", { href: "#/ask" }, "New conversation")),
    h("aside", threads.element, corrections.element),
    h("div", data ? data.element : !thread && h("p.card.empty", "Choose a conversation to read. Your key can't ask questions."),
      talk.element, suggestions,
      data && form(".card.row.composer", ({ question }) => start(question), whose, subject, input, h("button.main", "Ask"))));
}
