// Chooses, uploads and deletes the files that a question or a report is about.
import { get, remove, upload } from "./api.js";
import { h, keyed, problem, put } from "./dom.js";
import { brief, counted, fileNames, listed, number, title } from "./format.js";
import { action, askUser, button } from "./forms.js";
import { readingPanel } from "./reading.js";
import { SAMPLE_NAME, sampleFile } from "./sample.js";

const FILTERED_FROM = 8;
const size = (bytes) => (bytes < 1e6 ? `${number(Math.ceil(bytes / 1e3))} kB` : `${number(bytes / 1e6)} MB`);

/**
 * It starts with the `sources` of `initial`, or else with those last chosen in this tab.
 * `chosen()` gives them, with their `options`, once any upload has ended.
 * `onChoice` is called when they change, and `onRead` once the service has read them.
 */
export async function dataPicker(signal, initial, { onChoice = () => {}, onRead = () => {}, onUpload = () => {} }) {
  let [files, sources, uploading] = [[], initial?.sources ?? [], null];
  const [list, status] = [h("ul.files", { "aria-label": "Files" }), h("div", { role: "status" })];
  const reading = readingPanel(signal, onRead);
  const filter = h("input", { type: "search", "aria-label": "Find a file", placeholder: "Find a file", oninput: draw });
  const sample = action("Try a sample file", () => receive([sampleFile()]));
  const fill = keyed(list, ({ name, size: bytes }) => h("li",
    h("label.grow", h("input", { type: "checkbox", value: name, onchange: ({ target }) => toggle(name, target.checked) }), name),
    h("span.quiet.small", size(bytes)), action("Delete", () => discard(name), "plain", `Delete ${name}`)));

  function draw() {
    fill(files.filter(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase())));
    for (const box of list.querySelectorAll("input")) box.checked = sources.includes(box.value);
    filter.hidden = files.length < FILTERED_FROM && !filter.value;
    sample.hidden = sources.length > 0 || files.some(({ name }) => name === SAMPLE_NAME);
  }
  function choose(names) {
    sources = names.filter((name) => files.some((file) => file.name === name));
    sessionStorage.setItem("sources", JSON.stringify(sources));
    draw();
    onChoice({ sources });
    reading.show(sources);
  }
  function toggle(name, isOn) {
    put(status);
    choose(isOn ? [...sources, name] : sources.filter((other) => other !== name));
  }
  async function discard(name) {
    const readers = (await get("/schedules")).filter(({ input }) => input.sources?.includes(name) || title({ input })?.includes(name));
    const warning = readers.length > 0 ? `\n\nIt is read by ${counted(readers.length, "schedule")}, which will fail until a file of this name is uploaded: ${listed(readers.map((each) => `“${brief(title(each), 60)}”`))}.` : "";
    if (!await askUser(`Delete ${name}?`, `Earlier answers stay, but can't be followed up.${warning}`, ["Delete"])) return;
    await remove(`/files/${encodeURIComponent(name)}`);
    files = await get("/files");
    choose(sources);
  }

  /** Returns the name to store a file under, after asking if it would replace another. */
  async function nameFor({ name }) {
    const isTaken = (wanted) => files.some((file) => file.name === wanted);
    const answer = !isTaken(name) ? "Replace" : await askUser(`Replace ${name}?`,
      "There is a file of this name already. If you replace it, its conversations and scheduled reports use the new one.", ["Replace", "Keep both"]);
    if (!answer) throw new Error(`${name} was not uploaded.`);
    let free = name;
    for (let copy = 2; answer === "Keep both" && isTaken(free); copy++) free = name.replace(/(\.\w+)?$/, ` ${copy}$1`);
    return free;
  }
  async function send(file) {
    files = await get("/files");
    const [name, stop] = [await nameFor(file), new AbortController()];
    const [text, bar] = [h("span", `Uploading ${name}`), h("progress.grow", { value: 0, "aria-label": "Upload" })];
    put(status, h(".row", text, bar, button("Stop", () => stop.abort(), "plain")));
    await upload(name, file, stop.signal, (share) => {
      bar.value = share;
      if (share < 1) return;
      bar.removeAttribute("value");
      put(text, `Checking ${name}`);
    });
    return name;
  }
  /** Uploads the files and chooses them. Returns whether all of them arrived. */
  async function sendAll(given) {
    const [names, failures] = [[], []];
    const fail = (error) => failures.push(error.message);
    put(status);
    for (const file of given) await send(file).then((name) => names.push(name), fail);
    await get("/files").then((found) => { files = found; }, fail);
    put(status, failures.map(problem));
    if (names.length) {
      choose(names);
      onUpload();
    }
    return !failures.length;
  }
  async function receive(given) {
    const mine = (uploading = (uploading ?? Promise.resolve()).then(() => sendAll(given)));
    await mine;
    if (uploading === mine) uploading = null;
  }
  async function chosen() {
    while (uploading) if (!await uploading) throw new Error("This was not sent, as the upload failed.");
    if (!sources.length) throw new Error("Upload or choose a file first.");
    return { sources, options: await reading.options() };
  }

  const picker = h("input.unseen", { type: "file", multiple: true, onchange: () => {
    receive([...picker.files]);
    picker.value = "";
  } });
  const zone = h("label.drop", picker, h("strong", "Drop a file here, or choose one"), h("span.quiet.small", "CSV, Excel, JSON, Parquet or SQLite"));
  const dragging = (isOver) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", isOver);
    if (event.type === "drop") receive([...event.dataTransfer.files]);
  };

  files = await get("/files");
  const gone = sources.filter((name) => !files.some((file) => file.name === name));
  put(status, gone.length > 0 && h("p.notice", `This was about ${fileNames(gone)}, which is not among the uploads.`));
  choose(initial ? sources : JSON.parse(sessionStorage.getItem("sources")) ?? []);
  return {
    element: h("section.card.data", { "aria-label": "Data" }, zone, status, sample, filter, list, reading.element),
    dropHandlers: { ondragover: dragging(true), ondragleave: dragging(false), ondrop: dragging(false) },
    chosen,
    choose,
    reread: () => choose(sources),
  };
}
