import { get, me, remove } from "./api.js";
import { h, pill, runLink } from "./dom.js";
import { brief, counted, when } from "./format.js";
import { action, askUser, choice, textInput } from "./forms.js";
import { liveList } from "./lists.js";
import { picture, pictureForm } from "./pictures.js";

const KINDS = [["", "Any kind"], ["fact", "Facts"], ["message", "Messages"], ["document", "Documents"], ["picture", "Pictures"], ["episode", "Episodes"], ["lesson", "Lessons"]];
const LIMIT = 100;
const fileName = ({ kind, source, text }) => ["document", "picture"].includes(kind) && [source?.split("/").pop()].find((name) => name !== text);

export async function memories(signal, query) {
  const limited = h("p.quiet.small", `These are the first ${LIMIT}. Search to find others.`);
  const list = await liveList(signal, {
    query,
    async load() {
      const user = query.user?.trim();
      const found = await get("/memories", { user, query: query.search?.trim(), kind: query.kind, limit: LIMIT });
      limited.hidden = found.length < LIMIT;
      return found.map((memory) => ({ ...memory, user }));
    },
    body: h("ul.card.entries", { "aria-label": "Memories" }),
    nothing: "No memories here.",
    ms: 0,
    draw: (memory) => h("li.row", h(".grow", memory.kind === "picture" && picture(memory), h("p.text", memory.excerpt ?? brief(memory.text, 1000)),
      h(".row.quiet.small", pill(memory.kind), h("span", [memory.role, fileName(memory), when(memory.created_at)].filter(Boolean).join(" · ")),
        memory.run_id && runLink(memory.run_id, "Its run"))),
    me.may_run && action("Forget", () => forget(memory), "compact", `Forget ${brief(memory.text, 60)}`)),
  });

  async function forget({ id, kind, text, user }) {
    const { memories, erased, edited, stopped } = await get(`/memories/${encodeURIComponent(id)}/forgetting`, { user });
    const effects = [
      kind === "picture" ? "The picture is deleted." : memories.length > 1 && `It is deleted with ${memories.length - 1} more that it replaced or came with.`,
      erased.length && `The words of ${counted(erased.length, "run")} that it came from are erased.`,
      edited.length && `Its copies are removed from ${counted(edited.length, "run")}.`,
      stopped.length && `This cancels ${counted(stopped.length, "run")}: ${stopped.join(", ")}.`,
    ];
    const explanation = `“${brief(text, 200)}”\n\n${[...effects.filter(Boolean), "This can't be undone."].join(" ")}`;
    if (!await askUser("Forget this?", explanation, ["Forget it"])) return;
    await remove(`/memories/${encodeURIComponent(id)}`, { user });
    await list.refresh();
  }
  return h(".narrow", h("h1", "Memories"), h("p.quiet", "What the agents remember about a user."),
    list.filters(textInput("search", "Search", { type: "search", required: false, placeholder: "Search by meaning or by words", value: query.search, autofocus: true }),
      !me.user && h("input.short", { name: "user", "aria-label": "User", placeholder: "User: default", value: query.user, autocomplete: "off" }),
      choice("kind", "Kind", KINDS, query.kind)),
    me.may_run && pictureForm(() => query.user?.trim(), list.refresh),
    list.element, limited);
}
