// Values as text for people.

export const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2) ?? "");
export const inline = (value) => (typeof value === "string" ? value : JSON.stringify(value) ?? "");
export const brief = (text, most = 120) => (text.length > most ? `${text.slice(0, most)}…` : text);
export const number = (value) => (value ?? 0).toLocaleString("en", { maximumFractionDigits: 1 });
export const money = (value) => (value ?? 0).toLocaleString("en", { maximumSignificantDigits: 3 });
export const seconds = (value) => `${(value ?? 0).toFixed(value < 10 ? 2 : 0)} s`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (name) => name.replaceAll("_", " ");
export const listed = (parts) => new Intl.ListFormat("en").format(parts);
export const cost = (usage) => `${seconds(usage.seconds)} · ${counted(usage.tokens, "token")} · cost ${money(usage.cost)}`;
export const fileNames = (sources) => listed(sources.map((source) => source.split("/").pop()));

/** What a run or a conversation was asked, without characters that would reorder it. */
export function title({ input, run_id: id, thread }) {
  const text = Object.values(input).find((each) => each && typeof each === "string");
  return text?.replace(/[\u202d\u202e]/g, "") ?? id ?? thread;
}

/** A percentage, which is 0% or 100% only if that is exact. */
export function percent(share, digits = 0) {
  const text = (100 * share).toFixed(digits);
  const misleads = [0, 100].includes(Number(text)) && ![0, 1].includes(share);
  return misleads && digits < 8 ? percent(share, digits + 1) : `${text}%`;
}

/** A value that is to be approved. Invisible characters, and those that reorder text, are escaped. */
export function exact(value) {
  const text = typeof value === "string" && !/^[\d\s.-]*$|^\s| $/.test(value) ? value : JSON.stringify(value, null, 2);
  return text.replace(/[^\P{C}\n\t]/gu, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
}

const FLAG = /--(?:no-)?(?:encoding|delimiter|decimal|dates|header-row|sheet|(?:keep|skip)-rows|combine|fill|hidden|negative|glossary|today|out|outcome|folder|tools|replace)\b/g;
const COMMAND = /(?:`|: )scoregraph [a-z]|^\. Settle that as approval/;
const BEFORE_CLAUSE = /(?=(?<=\S)[.!?](?: |$)|[。，\n]|; |, or pass )/m;

/** A message of the service without the clauses that are for the command line, or an upload's path. A page has controls for those. */
export function withoutHints(text) {
  const clauses = text.replace(/(?<!\S)\/\S*\/upload-\w{32}\//g, "").split(BEFORE_CLAUSE);
  // The first clause says what is wrong, so it stays even if it names a flag.
  const kept = clauses.map((clause, at) => (COMMAND.test(clause) || (at > 0 && clause.search(FLAG) >= 0) ? "" : clause));
  const rest = kept.join("") + (kept.at(-1) ? "" : ".");
  return rest.replace(FLAG, (flag) => flag.slice(2).replaceAll("-", " ")).replace(/^\.(?: |$)/, "").trim();
}

export const undoText = ({ tool, arguments: given, undone, reason }) =>
  `${undone ? "Undone" : "Not undone"}: ${tool} ${brief(inline(given), 200)}. ${withoutHints(reason ?? "")}`;
