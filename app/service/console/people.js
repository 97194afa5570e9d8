// Whose a run, a conversation or a todo is.
import { key, me } from "./api.js";
import { h } from "./dom.js";

export const isMine = ({ user }) => (user ?? "default") === (me.user ?? "default");
export const owner = ({ user }) => ((user ?? "default") === "default" ? "the team" : user);
/** A key that has a user of its own writes for nobody else. */
export const mayWriteFor = (thing) => me.may_run && (isMine(thing) || !me.user);
/** The fields of a run that goes on with another's work. */
export const actingFor = (thing) => (isMine(thing) ? { user: thing.user } : { user: thing.user, on_behalf: true });

export function askedBy(run, verb = "asked") {
  const [user, by] = [run.user !== "default" && run.user, key() && run.by];
  const who = run.on_behalf ? `${run.by}, for ${owner(run)}` : user && by && by !== user ? `${user}, with the key ${by}` : user || by;
  return who && `${verb} by ${who}`;
}

export const ownerNotice = (run) => run && !isMine(run) && h("p.notice.whose", `This is ${owner(run)}'s conversation. `,
  mayWriteFor(run) ? `What you write here is recorded under your name, ${me.name}, and is not remembered as theirs.` : "Your key can only read it.");
