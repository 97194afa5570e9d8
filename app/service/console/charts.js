// A chart is always shown whole, as cropped bars mislead. One that has to shrink much can be enlarged.
import { getFile, ignoreRequestError } from "./api.js";
import { h, problem, put, whenNear } from "./dom.js";
import { button } from "./forms.js";

const [PNG_SCALE, LEAST_SCALE] = [1.5, 0.8];

export function chartImage(src, alt, scale = 1) {
  const image = h("img.chart", { src, alt, onload });
  const frame = h(".scroll.chart-frame", { tabindex: 0, role: "region", "aria-label": "Chart" }, image);
  const zoom = Object.assign(button("Enlarge the chart", toggle, "plain"), { hidden: true });

  function onload() {
    const width = image.naturalWidth / scale;
    image.style.maxWidth = `${width}px`;
    zoom.hidden = frame.clientWidth >= LEAST_SCALE * width;
    URL.revokeObjectURL(src);
  }
  function toggle() {
    image.style.minWidth = image.style.minWidth ? "" : image.style.maxWidth;
    put(zoom, image.style.minWidth ? "Fit the chart" : "Enlarge the chart");
  }
  return [frame, zoom];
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
