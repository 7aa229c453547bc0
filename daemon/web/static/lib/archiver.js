// Moves items to the archive and back, and offers to undo the last move.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const MOST_IDS = 1000;

export class Archiver {
  #feed;
  #say;
  #options;
  #status = h("span", { role: "status" });
  #undoButton;
  #closeButton;
  #undo = null;

  /**
   * Ctrl+Z undoes while the focus is within `options.scope`. `options.onClose` is to take the focus
   * from the bar, and `options.onError` hears of an undo that failed.
   */
  constructor(feed, { say }, options) {
    this.#feed = feed;
    this.#say = say;
    this.#options = options;
    this.#undoButton = h("button", {
      "aria-keyshortcuts": "Control+Z Meta+Z", onclick: () => this.#undoLast(),
    }, say("undo"));
    this.#closeButton = h("button", {
      class: "close", "aria-label": say("undo_close"), title: say("undo_close"), onclick: () => this.#close(),
    }, icon("close"));
    this.element = h("div", { class: "undo" }, this.#status, this.#undoButton, this.#closeButton);
    options.scope.addEventListener("keydown", (event) => this.#onKey(event));
    this.#offer("", null);
  }

  /** `where` is "archive" or "unarchive". */
  async move(where, ids) {
    const count = await this.#send(where, ids);
    const back = where === "archive" ? "unarchive" : "archive";
    this.#offer(this.#say(`${where}d_count`, { count }), count && (() => this.#send(back, ids)));
  }

  async archiveAllRead() {
    const { archived: count, undo } = await this.#feed.change("v1/inbox/archive", { all_read: true });
    const said = count ? this.#say("archived_count", { count }) : this.#say("nothing_to_archive");
    this.#offer(said, count && (() => this.#feed.change("v1/inbox/unarchive", { undo })));
  }

  focus() {
    (this.#undo ? this.#undoButton : this.#closeButton).focus();
  }

  async #send(where, ids) {
    let count = 0;
    for (let start = 0; start < ids.length; start += MOST_IDS) {
      const reply = await this.#feed.change(`v1/inbox/${where}`, { ids: ids.slice(start, start + MOST_IDS) });
      count += reply[`${where}d`];
    }
    return count;
  }

  // It stays until it is closed: a time limit would be too short for somebody.
  #offer(text, undo) {
    this.#undo = undo;
    this.#status.textContent = text;
    this.#undoButton.hidden = !undo;
    this.#closeButton.hidden = !text;
    this.element.classList.toggle("shown", Boolean(text));
  }

  #close() {
    if (this.element.contains(this.element.getRootNode().activeElement)) this.#options.onClose();
    this.#offer("", null);
  }

  #undoLast() {
    const undo = this.#undo;
    undo().then(() => this.#undo === undo && this.#close(), this.#options.onError);
  }

  #onKey(event) {
    const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key?.toLowerCase() === "z";
    if (!isUndo || !this.#undo || event.target.matches("input[type=search]")) return;
    event.preventDefault();
    this.#undoLast();
  }
}
