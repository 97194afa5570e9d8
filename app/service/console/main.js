import { every, get, ignoreRequestError, key, me } from "./api.js";
import { ask } from "./ask.js";
import { chat } from "./chat.js";
import { definitions } from "./definitions.js";
import { h, problem, put } from "./dom.js";
import { form, textInput } from "./forms.js";
import { inbox } from "./inbox.js";
import { memories } from "./memories.js";
import { metrics } from "./metrics.js";
import { reports } from "./reports.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { todos } from "./todos.js";
import { tuning } from "./tuning.js";

// A page takes a signal that ends when it is left, the query of its address, and what follows its name there.
const PAGES = new Map(Object.entries({ ask, reports, definitions, chat, inbox, todos, runs, run, memories, metrics, tuning }));
const [main, leave, caller, count, outage] = ["main", "#leave", "#caller", "#waiting", "#outage"].map((name) => document.querySelector(name));
let navigation = new AbortController();
let state = "loading"; // then "shown", "signed out", or "unreachable" if the page could not be loaded

async function show() {
  navigation.abort();
  const { signal } = (navigation = new AbortController());
  const [path, query] = location.hash.split("?");
  const [, given, rest = ""] = path.split("/");
  const name = PAGES.has(given) ? given : "ask";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#/${name}`) ? "page" : null;
  }
  let [page, reached] = [null, "shown"];
  try {
    if (!me.name) Object.assign(me, await get("/me"));
    page = await PAGES.get(name)(signal, Object.fromEntries(new URLSearchParams(query)), decodeURIComponent(rest));
  } catch (error) {
    if (error.status === 401) return signal.aborted || signIn();
    page = [h("h1", "This page can't be shown"), problem(error.message)];
    if (error.status === 0 || error.status >= 429) reached = "unreachable";
  }
  if (signal.aborted) return;
  display(page, reached);
  if (reached === "shown") checkService();
}

function display(page, reached) {
  state = reached;
  put(main, page);
  put(caller, me.name && (key() ? [h("b", me.name), ` ${me.role}`] : "No key needed")).title = me.name ? `${me.name}, of tenant ${me.tenant}` : "";
  leave.hidden = !(key() && me.name);
  scrollTo(0, 0);
  document.title = `${main.querySelector("h1").textContent.slice(0, 60)} · Scoregraph`;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function signIn() {
  const refusal = key() && (me.name ? "Your key is no longer valid. Sign in with another." : "That key is not valid.");
  function enter(given) {
    sessionStorage.setItem("key", given.key.trim());
    return show();
  }
  navigation.abort();
  sessionStorage.clear();
  delete me.name;
  count.hidden = true;
  put(outage);
  display(h(".narrow", h("h1", "Sign in"), h("p.quiet", "This service needs a key. Whoever runs it can make one for you."),
    refusal && problem(refusal),
    form(".card.row", enter, textInput("key", "API key", { type: "password", placeholder: "API key", pattern: "\\s*\\w+\\s*", autofocus: true }),
      h("button.main", "Sign in"))), "signed out");
}

/** Counts what is in the inbox. If that fails, it says that the page is out of date until it works again. */
async function checkService() {
  if (state === "signed out") return;
  const used = key();
  try {
    const { total } = await get("/inbox", { limit: 0 }, 15);
    put(count, total > 999 ? "999+" : total).hidden = !total;
    put(outage);
    if (state === "unreachable") await show();
  } catch (error) {
    ignoreRequestError(error);
    if (state === "signed out" || used !== key()) return;
    if (error.status === 401) return signIn();
    count.hidden = true;
    const text = `${error.status === 503 ? "The service can't reach its database." : error.message} This page may be out of date. Trying again…`;
    if (outage.textContent !== text) put(outage, text);
  }
}

leave.addEventListener("click", () => {
  sessionStorage.clear();
  location.reload();
});
addEventListener("hashchange", show);
addEventListener("changed", checkService);
document.addEventListener("visibilitychange", checkService);
every(3000, null, checkService);
show();
