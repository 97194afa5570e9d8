import { get, me, post, remove, startRun } from "./api.js";
import { h, pill, put, runLink } from "./dom.js";
import { dataPicker } from "./files.js";
import { brief, fileNames, title, when } from "./format.js";
import { action, askUser, choice, form, textInput } from "./forms.js";
import { liveList, PAGE_SIZE } from "./lists.js";
import { chosenText } from "./reading.js";

// The last three fields of a cron expression, their name, and the words of a task that suggest them.
const DAYS = [
  ["* * mon", "Every Monday", /week|周/i],
  ["* * mon-fri", "Every weekday"],
  ["* * *", "Every day", /daily|yesterday|日报/i],
  ["1 * *", "On the 1st of each month", /month|月/i],
  ["1 1,4,7,10 *", "On the 1st of each quarter", /quarter|季/i],
  ["1 1 *", "On 1 January", /year|annual|年/i],
];

function describe({ cron, timezone }) {
  const [, minute, hour, days] = cron.match(/^(\d+) (\d+) (.*)$/) ?? [];
  const [, name] = DAYS.find(([known]) => known === days) ?? [];
  return `${name ? `${name} at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` : cron} (${timezone})`;
}

/** The days for the first period that a task names: "the monthly report, by week" is monthly. */
function daysFor(task) {
  const named = DAYS.filter(([, , words]) => words?.test(task)).sort((a, b) => task.search(a[2]) - task.search(b[2]));
  return (named[0] ?? DAYS[0])[0];
}

const entry = (heading, facts, last) => h("li.row", h(".grow", heading, h(".quiet.small", facts.filter(Boolean).join(" · "))), last);
const filesOf = ({ input }) => fileNames(input.sources ?? []) + chosenText(input.options);

async function write(input) {
  location.hash = `#/run/${(await startRun({ agent: "report", input })).run_id}`;
}

/** For a report that failed on its data: the files with their choices, and a button that writes it anew. */
export async function secondTry(signal, { input }) {
  const data = await dataPicker(signal, input, {});
  return [data.element, action("Write it again", async () => write({ task: input.task, ...await data.chosen() }), "main")];
}

export async function reports(signal, query) {
  const [data, schedules, written] = await Promise.all([
    me.may_run && dataPicker(signal, null, {}),
    liveList(signal, {
      load: async () => (await get("/schedules")).filter(({ agent }) => agent === "report"),
      body: h("ul.card.entries", { "aria-label": "Schedules" }),
      nothing: "No report is scheduled.",
      ms: 15000,
      draw: (each) => entry(brief(title(each)), [filesOf(each), describe(each), each.stopped ? "stopped, as its key was revoked" : `next on ${when(each.next_at)}`],
        me.may_run && action("Stop", () => stop(each), "compact", `Stop ${title(each)}`)),
    }),
    liveList(signal, {
      query,
      load: (before) => get("/runs", { agent: "report", before, limit: PAGE_SIZE + 1 }),
      cursorOf: (runs) => runs.at(-1).run_id,
      body: h("ul.card.entries", { "aria-label": "Reports" }),
      nothing: "No report has been written yet.",
      draw: (run) => entry([runLink(run.run_id, brief(title(run))), run.output?.period && h(".period", run.output.period.replace(/\.$/, ""))],
        [filesOf(run), `written ${when(run.created_at)}`], pill(run.status)),
    }),
  ]);
  let isPicked = false;
  const [days, outcome] = [choice("days", "Days", DAYS), h("p.quiet.small", { role: "status" })];
  const task = textInput("task", "What the report is about", { value: "The weekly report", maxlength: 2000, oninput: () => isPicked || (days.value = daysFor(task.value)) });
  days.addEventListener("change", () => { isPicked = true; });

  async function stop(schedule) {
    if (!await askUser("Stop this schedule?", "The reports that it has written are kept.", ["Stop it"])) return;
    await remove(`/schedules/${schedule.id}`);
    put(outcome);
    await schedules.refresh();
  }
  const input = async () => ({ task: task.value, ...await data.chosen() });
  async function schedule({ time }) {
    put(outcome);
    if (!task.value.trim()) throw new Error("Say what the report is about.");
    const [hour, minute] = time.split(":").map(Number);
    const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
    const made = await post("/schedules", { agent: "report", input: await input(), cron: `${minute} ${hour} ${days.value}`, timezone });
    put(outcome, `It is scheduled. The next report comes on ${when(made.next_at)}.`);
    await schedules.refresh();
  }
  return h(".narrow", data ? data.dropHandlers : {}, h("h1", "Reports"), h("p.quiet", "Every figure in a report links to the query that gave it."),
    data && [data.element, h(".card.stack",
      form(".row", async () => write(await input()), task, h("button.main", "Write it now")),
      form(".row", schedule, days, h("input", { name: "time", type: "time", value: "08:00", required: true, "aria-label": "Time" }), h("button", "Schedule it")), outcome)],
    h("h2.section", "Scheduled"), schedules.element, h("h2.section", "Written"), written.element);
}
