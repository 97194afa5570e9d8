// An agent's graph, top to bottom, which lights up as a run goes through it.
import { h, put, svg } from "./dom.js";

const [WIDTH, NODE, HEIGHT, ROW, PER_ROW] = [380, 102, 28, 58, 3];
const MAX_DRAWN_WHOLE = 15;

/** Returns the steps in rows, each below all steps that lead to it, ignoring loops. */
function rowsOf({ start, steps }) {
  const [order, seen] = [[], new Set()];
  const visit = (name) => {
    if (seen.has(name)) return;
    seen.add(name);
    steps[name].forEach(visit);
    order.unshift(name);
  };
  start.forEach(visit);
  const depth = new Map(order.map((name) => [name, 0]));
  for (const [at, name] of order.entries()) {
    for (const next of steps[name].filter((other) => order.indexOf(other) > at)) {
      depth.set(next, Math.max(depth.get(next), depth.get(name) + 1));
    }
  }
  const levels = [];
  for (const name of Object.keys(steps)) (levels[depth.get(name) ?? 0] ??= []).push(name);
  return levels.flatMap((level) => Array.from(
    { length: Math.ceil(level.length / PER_ROW) }, (_, at) => level.slice(at * PER_ROW, (at + 1) * PER_ROW)));
}

/** An edge that skips rows bows out to the right, and one that goes back to the left. */
function curve([x1, y1], [x2, y2]) {
  const half = HEIGHT / 2;
  if (y2 - y1 === ROW) return `M${x1} ${y1 + half}C${x1} ${y2 - half - 10} ${x2} ${y1 + half + 10} ${x2} ${y2 - half}`;
  const side = y2 > y1 ? 1 : -1;
  const [from, to] = [x1, x2].map((x) => x + side * NODE / 2);
  const bow = side * Math.max(side * from, side * to) + side * (22 + Math.abs(y2 - y1) / 5);
  const out = Math.min(WIDTH + 4, Math.max(-4, bow));
  const lift = y1 === y2 ? half + 8 : 0;
  return `M${from} ${y1}C${out} ${y1 - lift} ${out} ${y2 + lift} ${to} ${y2}`;
}

/** A large graph is a tangle, so it has only the steps that this run has had a reason to take. */
export function graph(agent) {
  const all = Object.keys(agent.steps);
  if (all.length <= MAX_DRAWN_WHOLE) return drawing(agent);
  const [element, shown, events] = [h("div"), new Set(), []];
  const among = (names) => names.filter((name) => shown.has(name));
  let drawn = null;

  function onEvent(event) {
    const { kind, agent: by, step, data } = event;
    if (kind !== "run" && !(by === agent.name && ["step", "decision"].includes(kind))) return;
    events.push(event);
    const met = kind === "step" ? [step] : data.candidates?.filter(({ score }) => score.value > 0).map((each) => each.step) ?? [];
    if (met.every((name) => shown.has(name))) return drawn?.onEvent(event);
    for (const name of met) shown.add(name);
    drawn = drawing({ name: agent.name, start: among(agent.start), steps: Object.fromEntries(among(all).map((name) => [name, among(agent.steps[name])])) });
    events.forEach(drawn.onEvent);
    put(element, drawn.element, h("p.quiet.small", `The ${among(all).length} of its ${all.length} steps that this run has considered.`));
  }
  return { element, onEvent };
}

function drawing(agent) {
  const rows = rowsOf(agent);
  const places = new Map(rows.flatMap((row, down) => row.map((name, across) =>
    [name, [WIDTH / 2 + (across - (row.length - 1) / 2) * (NODE + 12), ROW * down + HEIGHT]])));
  const edges = new Map(Object.entries(agent.steps).flatMap(([from, all]) => all.map((to) => {
    const [a, b] = [places.get(from), places.get(to)];
    return [`${from} ${to}`, svg("path", { d: curve(a, b), class: b[1] <= a[1] && "back" })];
  })));
  const nodes = new Map([...places].map(([name, [x, y]]) => [name, svg("g", { "data-step": name },
    svg("rect", { x: x - NODE / 2, y: y - HEIGHT / 2, width: NODE, height: HEIGHT, rx: HEIGHT / 2 }),
    svg("text", { x, y, textLength: name.length > 13 && NODE - 14, lengthAdjust: "spacingAndGlyphs" }, name))]));
  const lines = svg("g", {}, [...edges.values()]);
  const element = svg("svg", {
    class: "graph", viewBox: `0 0 ${WIDTH} ${ROW * rows.length}`, role: "img",
    "aria-label": `The steps of ${agent.name}: ${[...nodes.keys()].join(", ")}`,
  }, lines, [...nodes.values()]);

  function onEvent({ kind, agent: by, step, data }) {
    if (kind === "run" && data.status !== "running") {
      for (const node of element.querySelectorAll(".running, .waiting")) {
        node.setAttribute("class", data.status === "waiting" ? "waiting" : "cancelled");
      }
    }
    if (by !== agent.name) return;
    if (kind === "step") nodes.get(step)?.setAttribute("class", data.status);
    for (const next of kind === "decision" ? data.parallel ?? [data.chosen] : []) {
      const edge = edges.get(`${data.after} ${next}`);
      if (edge) lines.appendChild(edge).classList.add("taken");
    }
  }
  return { element, onEvent };
}

/** Returns as much of the graph as the log shows, for an agent that is not served. */
export function graphFromLog(name, events) {
  const agent = { name, start: [], steps: Object.create(null) };
  for (const { data } of events.filter((event) => event.kind === "decision" && event.agent === name)) {
    const next = data.candidates.map((candidate) => candidate.step);
    for (const step of next) agent.steps[step] ??= [];
    if (data.after) agent.steps[data.after] = next;
    else agent.start = next;
  }
  return agent;
}
