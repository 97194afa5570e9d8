// A chart is never shrunk until its labels can't be read. A phone gets a narrow one, or else scrolls.
import { getFile, ignoreRequestError } from "./api.js";
import { h, problem, put, whenNear } from "./dom.js";

const [PNG_SCALE, LEAST_SCALE] = [1.5, 0.8];

export function chartImage(src, alt, scale = 1) {
  function onload({ target }) {
    const width = target.naturalWidth / scale;
    Object.assign(target.style, { maxWidth: `${width}px`, minWidth: `${LEAST_SCALE * width}px` });
    URL.revokeObjectURL(src);
  }
  return h(".scroll.chart-frame", { tabindex: 0, role: "region", "aria-label": "Chart" }, h("img.chart", { src, alt, onload }));
}

/** `narrowPath` is where a chart for a phone may be. */
export function chart(path, narrowPath) {
  const place = h(".chart-place");
  async function load() {
    const narrow = narrowPath && matchMedia("(max-width: 600px)").matches && await getFile(narrowPath).catch(ignoreRequestError);
    const file = narrow || await getFile(path);
    put(place, chartImage(URL.createObjectURL(file), "A chart of the rows", file.type === "image/png" ? PNG_SCALE : 1));
  }
  return whenNear(place, () => load().catch((error) => put(place, problem(error.message))));
}
