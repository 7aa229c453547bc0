// A table of check boxes, with a line for each topic. A column is `{ name, kind, isTicked, onTick }`.

import { h } from "../lib/dom.js";
import { say } from "./page.js";
import { within } from "./topics.js";

// As in settings.css.
const LABEL_REM = 8;
const COLUMN_REM = 5.5;

export class PreferenceTable {
  topics = [];
  #columns;
  #body = h("tbody");
  #boxes = [];
  #othersHeading;

  constructor(table, columns) {
    this.#columns = columns;
    const heads = columns.map(({ name, kind }) => h("th", { scope: "col", class: kind }, name));
    table.replaceChildren(h("thead", {}, h("tr", {}, h("td"), heads)), this.#body);
    // Not a media query, since the room that it needs depends on the number of channels.
    const fit = () => {
      const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
      const needed = (LABEL_REM + columns.length * COLUMN_REM) * rem;
      table.classList.toggle("stacked", table.parentElement.clientWidth < needed);
    };
    addEventListener("resize", fit);
    fit();
  }

  add(topics) {
    this.topics.push(...topics);
    this.#body.append(...topics.map((topic) => this.#row(topic)));
  }

  /** Adds a line under "Other" for each of these patterns that has none. */
  addOthers(patterns) {
    const missing = [...new Set(patterns)].filter((each) => !this.topics.some(({ pattern }) => pattern === each));
    if (!missing.length) return;
    this.#othersHeading ??= this.#body.appendChild(h("tr", { class: "group" },
      h("th", { scope: "row" }, say("other_types")), this.#columns.map(({ kind }) => h("td", { class: kind }))));
    this.add(missing.sort().map((pattern) => ({ pattern, label: pattern, kind: "member" })));
  }

  draw() {
    for (const { box, topic, column } of this.#boxes) {
      const ticks = [topic, ...within(topic, this.topics)].map(column.isTicked);
      box.checked = !ticks.includes(false);
      box.indeterminate = !box.checked && ticks.includes(true);
    }
  }

  #row(topic) {
    const cells = this.#columns.map((column) => {
      const box = h("input", {
        type: "checkbox",
        disabled: topic.mandatory,
        "aria-label": `${topic.label}: ${column.name}`,
        onchange: () => column.onTick(topic, box.checked),
      });
      this.#boxes.push({ box, topic, column });
      return h("td", { class: column.kind }, h("label", {}, box, h("span", {}, column.name)));
    });
    const note = topic.mandatory && topic.kind === "member" && h("small", {}, say("mandatory"));
    return h("tr", { class: topic.kind }, h("th", { scope: "row" }, topic.label, note), cells);
  }
}
