// Markdown as elements. The service parses it, and only these tags and plain links are made.
import { ignoreRequestError, send } from "./api.js";
import { h, put } from "./dom.js";

const TAGS = new Map([
  ..."p em strong s ul ol li blockquote hr thead tbody tr th td".split(" ").map((tag) => [tag, tag]),
  ...["h3", "h3", "h4", "h4", "h4", "h4"].map((tag, at) => [`h${at + 1}`, tag]),
]);
const MAY_HAVE_MARKS = /[*_`#[|>~]|^\s*([-+=]|\d+[.)])/m;
const MAX_DEPTH = 30;

/** Shows `text` at once, and formats it a moment later. `show` replaces it, as often as it grows. */
export function markdown(text = "") {
  const element = h(".markdown");
  let [isParsing, isFormatted] = [false, false];

  async function parse() {
    isParsing = true;
    for (let parsed = null; parsed !== text;) {
      const tokens = await send("POST", "/markdown", { text: (parsed = text) }).catch(ignoreRequestError);
      isFormatted = Boolean(tokens);
      put(element, tokens ? build(tokens) : h("p.text", text));
    }
    isParsing = false;
  }
  function show(now) {
    text = now;
    if (!isFormatted) put(element, text && h("p.text", text));
    if (!isParsing && (isFormatted || MAY_HAVE_MARKS.test(text))) parse();
  }
  show(text);
  return { element, show };
}

function build(tokens) {
  const open = [{ into: new DocumentFragment() }];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    const { into } = open.at(-1);
    if (token.nesting < 0) {
      into.append(open.pop().literal ?? "");
    } else if (!token.nesting) {
      into.append(leaf(token));
    } else if (open.length > MAX_DEPTH || (token.markup[0] === "*" && /em|strong/.test(token.tag) && /[\da-z)]$/i.test(into.textContent) && into.lastChild.data)) {
      into.append(token.markup); // 6*7*2 is a product, and not 672 with a slanted 7
      open.push({ into, literal: token.markup });
    } else {
      const made = into.appendChild(container(token));
      open.push({ into: made.firstChild ?? made });
    }
  }
  return open[0].into;
}

function container({ tag, attrs, info }) {
  if (tag === "a") return link(attrs.href);
  if (tag === "table") return h(".scroll", { tabindex: 0 }, h("table"));
  // An item keeps its number, which may be a todo's.
  return h(`${TAGS.get(tag) ?? "span"}.${attrs.style?.endsWith("right") ? "number" : ""}`, { value: tag === "li" && info ? info : null });
}

function leaf({ type, content, attrs }) {
  if (type === "image") return link(attrs.src, content || attrs.src); // loading it would tell its host what it names
  if (type === "code_inline") return h("code", content);
  if (type === "fence" || type === "code_block") return h("pre", { tabindex: 0 }, content.trimEnd());
  return type.endsWith("break") ? h("br") : type === "hr" ? h("hr") : content;
}

const link = (href, text) => (/^(https?:\/\/|mailto:)/i.test(href) ? h("a", { href, title: href, target: "_blank", rel: "noreferrer" }, text) : h("span", text));
