// The rows of an answer, as a table that pages and sorts.
import { h, keepingFocus, put, table } from "./dom.js";
import { counted, number, percent, shown, spaced } from "./format.js";
import { button } from "./forms.js";

const PAGE_SIZE = 15;
const IDENTIFIER = /(^|[_ ])(id|year|code|zip|postcode|number|no|key|phone|sku|account)$/i;
const collator = new Intl.Collator("en", { numeric: true });

/** A cell as a number, as a BigInt if it is too long for one, or else as null. */
function numberIn(cell) {
  if (JSON.isRawJSON?.(cell)) return /^-?\d+$/.test(cell.rawJSON) ? BigInt(cell.rawJSON) : Number(cell.rawJSON);
  return typeof cell === "number" ? cell : null;
}

/** Returns a function that writes a column's numbers alike. A year or an id gets no separators. */
function formatOf(name, unit, numbers) {
  if (unit === "fraction") return (value) => percent(Number(value), 1);
  const areWhole = numbers.every((value) => typeof value === "bigint" || Number.isInteger(value));
  if (areWhole && IDENTIFIER.test(name)) return String;
  const digits = areWhole ? 0 : 2;
  return (value) => value.toLocaleString("en", value && value > -1 && value < 1
    ? { maximumSignificantDigits: 4 } : { minimumFractionDigits: digits, maximumFractionDigits: digits }) + (unit === "%" ? "%" : "");
}

function compare(one, other) {
  const [a, b] = [numberIn(one), numberIn(other)];
  return a !== null && b !== null ? (a > b) - (a < b) : collator.compare(shown(one), shown(other));
}

/** The numbers for which `isMarked(cell, row)` holds stand out, and the table opens at the first. */
export function rows({ columns, units, rows: given, truncated }, isMarked = () => false) {
  if (!(Array.isArray(columns) && Array.isArray(given) && given.length && given.every(Array.isArray))) return null;
  const numbers = columns.map((_, at) => given.map((row) => numberIn(row[at])).filter((value) => value !== null));
  const formats = columns.map((name, at) => formatOf(shown(name), units?.[at], numbers[at]));
  const plain = (cell) => (typeof cell === "boolean" ? ["no", "yes"][+cell] : shown(cell ?? ""));
  const text = (cell, at, row) => (numberIn(cell) === null
    ? h(plain(cell).length < 20 ? "span.whole" : "span", plain(cell)) : h(isMarked(cell, row) ? "mark" : "span", formats[at](numberIn(cell))));
  const right = [...columns.keys()].filter((at) => numbers[at].length);
  const element = h(".rows");
  let [all, start, sortedBy, direction] = [given, 0, null, 1];

  function sort(at) {
    [direction, sortedBy] = [sortedBy === at ? -direction : 1, at];
    all = given.toSorted((a, b) => (a[at] == null) - (b[at] == null) || direction * compare(a[at], b[at]));
    draw(0);
  }
  function draw(first) {
    start = Math.max(0, first < all.length ? first : start);
    const page = all.slice(start, start + PAGE_SIZE);
    const headings = columns.map((name, at) => button(spaced(shown(name)), () => sort(at), "sort"));
    const drawn = table("The rows", headings, page.map((row) => row.map(text)), right);
    headings[sortedBy]?.parentElement.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const total = truncated ? `the first ${counted(all.length, "row")}. A download has them all.` : counted(all.length, "row");
    keepingFocus(element, () => put(element, drawn, (all.length > PAGE_SIZE || truncated) && h(".row.small",
      h("span.quiet.grow", `${number(start + 1)} to ${number(start + page.length)} of ${total}`),
      button("Previous", () => draw(start - PAGE_SIZE), "plain"), button("Next", () => draw(start + PAGE_SIZE), "plain"))));
  }
  draw(PAGE_SIZE * Math.floor(given.findIndex((row) => row.some((cell) => isMarked(cell, row))) / PAGE_SIZE));
  return element;
}
