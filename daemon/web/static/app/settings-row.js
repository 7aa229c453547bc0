// One row of the settings: a name, a remark, and what can be done.

import { h } from "../lib/dom.js";

export function settingsRow(name, remark, control) {
  return h("div", { class: "settings-row" }, h("p", {}, h("b", {}, name), h("span", {}, remark)), control);
}
