// Calls to the service. The key lasts as long as the tab does.

/** Who is signed in, as `GET /me` gives it. */
export const me = {};
export const key = () => sessionStorage.getItem("key");
export const runPath = (id) => `/runs/${encodeURIComponent(id)}`;
export const isAtWork = (run) => ["queued", "running"].includes(run.status);
export const hasEnded = (run) => !isAtWork(run) && run.status !== "waiting";
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const credentials = () => (key() ? { authorization: `Bearer ${key()}` } : {});

/** A failed request. `status` is 0 if there was no answer. */
export class RequestError extends Error {
  constructor(status, body = "") {
    const fallback = status ? `The service answered with error ${status}.` : "The service can't be reached.";
    super((body.startsWith('{"detail"') && JSON.parse(body).detail) || fallback);
    this.status = status;
  }
}

export function ignoreRequestError(error) {
  if (!(error instanceof RequestError)) throw error;
}

/** JavaScript would round a long whole number, such as an account's, so that is kept as its text. */
export const parse = (text) => JSON.parse(text, (_, value, found) => {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (!JSON.rawJSON) throw new Error("This browser would round a long number on this page. Use a newer one.");
  return JSON.rawJSON(found.source);
});

const noAnswer = () => Promise.reject(new RequestError(0));

async function request(path, options = {}) {
  const response = await fetch(path, { ...options, headers: { ...options.headers, ...credentials() } }).catch(noAnswer);
  if (response.ok) return response;
  throw new RequestError(response.status, await response.text().catch(noAnswer));
}

async function json(path, options) {
  return parse((await (await request(path, options)).text().catch(noAnswer)) || "null");
}

/** A list gives a parameter several times, and an empty value leaves it out. */
function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return `${path}?${new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""))}`;
}

export const get = (path, query = {}, seconds = 60) => json(withQuery(path, query), { signal: AbortSignal.timeout(1000 * seconds) });
export const remove = (path, query = {}) => request(withQuery(path, query), { method: "DELETE" });
// An image or a link can't carry the key, so files are fetched.
export const getFile = async (path, query) => (await request(query ? withQuery(path, query) : path)).blob().catch(noAnswer);
export const putFile = (path, query, file) => json(withQuery(path, query), { method: "PUT", body: file });

export const send = (method, path, body, headers = {}) =>
  json(path, { method, headers: { "content-type": "application/json", ...headers }, body: JSON.stringify(body) });
export const post = (path, body = {}, headers = {}) => send("POST", path, body, headers).finally(() => dispatchEvent(new Event("changed")));

// The idempotency key of each request that may have arrived, though no answer said so.
const unanswered = new Map();

/** Starts a run. If the answer is lost, the same call gives that run, and not a second one. */
export async function startRun(body, path = "/runs") {
  const request = JSON.stringify([path, body]);
  if (!unanswered.has(request)) unanswered.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const run = await post(path, body, { "idempotency-key": unanswered.get(request) });
  unanswered.delete(request);
  return run;
}

/** Uploads a data file, which the service checks. Unlike `fetch`, this reports its progress from 0 to 1. */
export function upload(name, file, signal, onProgress) {
  const sent = new XMLHttpRequest();
  sent.open("PUT", `/files/${encodeURIComponent(name)}?check=true`);
  for (const header of Object.entries(credentials())) sent.setRequestHeader(...header);
  sent.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal.addEventListener("abort", () => sent.abort());
  return new Promise((resolve, reject) => {
    sent.onabort = () => reject(new Error("The upload was stopped."));
    sent.onloadend = () => (sent.status === 201 ? resolve() : reject(new RequestError(sent.status, sent.responseText)));
    sent.send(file);
  });
}

/** Calls `work` every `ms` until `signal` aborts. Its failed requests are left to the outage banner. */
export async function every(ms, signal, work) {
  while (await pause(ms), !signal?.aborted) {
    if (!document.hidden) await work().catch(ignoreRequestError);
  }
}

/** Calls `onEvent` once for each event of a run, across lost connections and waits, until `isDone(run)`. */
export async function follow(id, signal, onEvent, isDone = hasEnded) {
  let after = 0;
  while (!signal.aborted) {
    let run = null;
    try {
      const response = await request(`${runPath(id)}/events?after=${after}`, { signal });
      for await (const event of messages(response)) {
        after = event.id ?? after;
        run = event.kind === "run" ? event.data : run;
        onEvent(event);
      }
    } catch (error) {
      ignoreRequestError(error);
      if ([401, 403, 404].includes(error.status)) return;
    }
    if (run && isDone(run)) return;
    await pause(1000);
  }
}

async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read().catch(noAnswer)).done;) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield parse(line.slice(6));
  }
}
