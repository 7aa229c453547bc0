// A short message at the foot of the page.

import { byId } from "./dom.js";

let timer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => byId("toast").replaceChildren(), 2000 + 50 * text.length);
}
