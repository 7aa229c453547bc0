// Ticking several rows, to archive them or bring them back together.

import { byId, h } from "../lib/dom.js";
import { say, showError } from "./page.js";

export class Selection {
  #ids = new Set();
  #feed;

  /** Returns the row's box. */
  box = (row) => h("label", { class: "pick" }, h("input", {
    type: "checkbox", value: row.id, "data-control": "pick", "aria-label": say("select_item", { title: row.title }),
    onchange: ({ target }) => this.#tick([row.id], target.checked),
  }));

  connect(feed, archiver) {
    this.#feed = feed;
    byId("select-all").addEventListener("change", ({ target }) =>
      this.#tick(feed.rows.map(({ id }) => id), target.checked));
    byId("move-selected").addEventListener("click", () =>
      archiver.move(this.#destination, [...this.#ids]).then(() => archiver.focus(), showError));
  }

  draw() {
    // Nothing that is out of sight stays selected.
    const shown = new Set(this.#feed.rows.map(({ id }) => id));
    this.#ids = new Set([...this.#ids].filter((id) => this.#feed.isLoaded && shown.has(id)));
    const count = this.#ids.size;
    for (const box of byId("feed").querySelectorAll(".pick input")) box.checked = this.#ids.has(box.value);
    byId("select-all").checked = count > 0 && count === shown.size;
    byId("select-all").indeterminate = count > 0 && count < shown.size;
    byId("selected").textContent = count ? say("selected_count", { count }) : say("select_all");
    Object.assign(byId("move-selected"), { hidden: !count, textContent: say(this.#destination) });
    byId("selection").classList.toggle("active", count > 0);
    byId("selection").hidden = !shown.size;
  }

  get #destination() {
    return this.#feed.query.archived ? "unarchive" : "archive";
  }

  #tick(ids, isTicked) {
    for (const id of ids) this.#ids[isTicked ? "add" : "delete"](id);
    this.draw();
  }
}
