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

const FLAG = "--(?:no-)?(?:encoding|delimiter|decimal|dates|header-row|sheet|(?:keep|skip)-rows|combine|fill|hidden|negative"
  + "|glossary|today|out|outcome|folder|tools|replace)\\b";
const HINTS = [
  [new RegExp(`\\. Pass ${FLAG}[^\\n]*?(?=; )`, "g"), ""],
  [/[^.!?;\n]*(?:`scoregraph |: scoregraph )[^\n]*?(?:\.(?= |$)|$)/gm, ""],
  [new RegExp(`(?:, or| ?(?:To|If|Find) [^.]*,(?: then)?| ?) ?[Pp]ass (?:its encoding, such as )?${FLAG}.*?(?:(?=; )|\\.(?= [A-Z]|$)|$)`, "gm"), (hint) => (hint[0] === "," ? "." : "")],
  [new RegExp(`(?:; you can give one with|，可用) ${FLAG}[^.。]*`, "g"), ""],
  [/(?<!\S)\/\S*\/upload-\w{32}\//g, ""],
  [/ (?:--sheet|--no-combine) reads it\./g, ""],
  [/ Settle that as approval \w+\./g, ""],
  [/--out writes them all/g, "A download has them all"],
  [new RegExp(FLAG, "g"), (flag) => flag.slice(2).replaceAll("-", " ")],
];

/** A message of the service without its hints for the command line, for which a page has controls, or an upload's path. */
export const withoutHints = (text) => HINTS.reduce((rest, hint) => rest.replace(...hint), text).trim();

export const undoText = ({ tool, arguments: given, undone, reason }) =>
  `${undone ? "Undone" : "Not undone"}: ${tool} ${brief(inline(given), 200)}. ${withoutHints(reason ?? "")}`;
