// DOM helpers for every page. A string always becomes a text node: nothing parses markup.
import { withoutHints } from "./format.js";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** h("p.quiet", {title: "..."}, "text", child). The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const element = fill(document.createElement(tag || "div"), attributes, children);
  element.classList.add(...classes.filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const runLink = (id, text) => h("a", { href: `#/run/${encodeURIComponent(id)}` }, text);
export const problem = (text) => h("p.problem", { role: "alert" }, withoutHints(text));

const TONES = new Map(Object.entries({
  good: "succeeded success done accepted",
  warn: "waiting review private high replaced",
  bad: "failed failure",
  busy: "running",
}).flatMap(([tone, words]) => words.split(" ").map((word) => [word, tone])));

export const pill = (status) => h(`span.pill.${TONES.get(status) ?? ""}`, status);

export function bar(value) {
  const filled = h("i");
  filled.style.width = `${100 * value}%`;
  return h("span.bar", { "aria-hidden": "true" }, filled);
}

/** `right` holds the indexes of the columns of numbers. */
export function table(label, columns, rows, right = []) {
  const cell = (tag) => (content, at) => h(right.includes(at) ? `${tag}.number` : tag, [content]);
  return h(".scroll", { tabindex: 0, role: "region", "aria-label": label },
    h("table", h("thead", h("tr", columns.map(cell("th")))),
      h("tbody", rows.map((row) => h("tr", row.map(cell("td")))))));
}

/** Calls `load` once `element` is about to come into view, and returns the element. */
export function whenNear(element, load) {
  const observer = new IntersectionObserver((changes) => {
    if (!changes.some((change) => change.isIntersecting)) return;
    observer.disconnect();
    load();
  }, { rootMargin: "400px" });
  observer.observe(element);
  return element;
}

export function save(blob, name) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * Calls `redraw`. If that removes the control that had the keyboard focus, its new copy gets the focus.
 * If there were others like it, `element` does, so that a second press can't act on another item.
 */
export function keepingFocus(element, redraw) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const alike = () => [...element.querySelectorAll("a, input, button")].filter((each) => each.isEqualNode(focused));
  const isUnique = focused && alike().length === 1;
  redraw();
  if (!focused || focused.isConnected) return;
  const copy = isUnique && alike()[0];
  if (!copy) element.tabIndex = -1;
  (copy || element).focus({ preventScroll: true });
}

/** Returns a function that fills `container` from a list. It redraws only the items that have changed. */
export function keyed(container, draw) {
  let drawn = new Map();
  return (items) => keepingFocus(container, () => {
    drawn = new Map(items.map((item) => [JSON.stringify(item), drawn.get(JSON.stringify(item)) ?? draw(item)]));
    const wanted = new Set(drawn.values());
    for (const child of [...container.children]) if (!wanted.has(child)) child.remove();
    [...wanted].forEach((child, at) => container.children[at] === child || container.insertBefore(child, container.children[at] ?? null));
  });
}
