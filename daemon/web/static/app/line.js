// One line of the settings: a name, a remark, and what can be done.

import { h } from "../lib/dom.js";

export function line(name, remark, control) {
  return h("div", { class: "line" }, h("p", {}, h("b", {}, name), h("span", {}, remark)), control);
}
