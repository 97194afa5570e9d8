// Adds a picture to a user's memory, and shows one.
import { getFile, putFile } from "./api.js";
import { h, problem, put, whenNear } from "./dom.js";
import { form, textInput } from "./forms.js";

const TYPES = ["jpeg", "png", "webp", "gif", "bmp", "tiff"].map((type) => `image/${type}`).join();
const MAX_MB = 30;

/** `whose()` gives the user to add the picture for. */
export function pictureForm(whose, onAdded) {
  const status = h("p.quiet.small", { role: "status" });
  async function send({ file, caption }, element) {
    put(status);
    if (!file.name) throw new Error("Choose a picture first.");
    if (file.size > MAX_MB * 1e6) throw new Error(`${file.name} is over ${MAX_MB} MB. Save a smaller copy.`);
    put(status, "Adding it. The first picture can take some minutes.");
    await putFile(`/memories/pictures/${encodeURIComponent(file.name)}`, { caption, user: whose() }, file).finally(() => put(status));
    put(status, `Added ${file.name}.`);
    element.reset();
    await onAdded();
  }
  return h("details.add-picture", h("summary", "Add a picture"), form("", send,
    h(".row", h("input.grow", { type: "file", name: "file", accept: TYPES, "aria-label": "Picture" }),
      textInput("caption", "Caption", { required: false, maxlength: 2000, placeholder: "Caption (optional)" }),
      h("button", "Add")),
    status));
}

/** The picture is fetched once it comes into view. */
export function picture({ id, text, user }) {
  const frame = h(".picture");
  const show = (file) => put(frame, h("img", { alt: text, src: URL.createObjectURL(file), onload: ({ target }) => URL.revokeObjectURL(target.src) }));
  return whenNear(frame, () => getFile(`/memories/${encodeURIComponent(id)}/picture`, { user }).then(show, (error) => put(frame, problem(error.message))));
}
