// Shows a report's HTML file in the page. It is parsed apart from the page, and only its text,
// its embedded charts and these tags are copied.
import { getFile } from "./api.js";
import { chartImage } from "./charts.js";
import { h, problem, put } from "./dom.js";
import { withoutHints } from "./format.js";

const TAGS = new Map(Object.entries({
  h1: "h2.answer", h2: "h3", h3: "h4", p: "p", mark: "span.pill.warn", article: "article", pre: "pre",
  table: "table", tbody: "tbody", tr: "tr", th: "th", td: "td",
}));
const CLASSES = new Map(Object.entries({ method: ".quiet.small", warning: ".notice.small", number: ".number" }));

export function report(path) {
  const [element, sources] = [h(".report"), new Map()];

  function copy(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.parentNode.matches(".method, .warning") ? withoutHints(node.data) : node.data;
    const [tag, children] = [node.localName, [...node.childNodes].map(copy)];
    if (tag === "img") return node.src.startsWith("data:image/") && chartImage(node.src, node.alt);
    if (tag === "a") {
      const onclick = (event) => {
        event.preventDefault();
        sources.get(node.getAttribute("href"))?.focus();
      };
      return h("a", { href: location.hash, title: node.title, onclick }, children);
    }
    if (!TAGS.has(tag)) return children;
    const made = h(TAGS.get(tag) + (CLASSES.get(node.className) ?? ""), { tabindex: node.id ? -1 : null }, children);
    if (node.id) sources.set(`#${node.id}`, made);
    return made;
  }
  // Even apart from the page, its style sheet would break the content security policy.
  getFile(path).then((file) => file.text())
    .then((html) => put(element, copy(new DOMParser().parseFromString(html.replace(/^.*?<\/style>/s, ""), "text/html").body)))
    .catch((error) => put(element, problem(error.message)));
  return element;
}
