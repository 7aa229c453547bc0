// Draws a feed, for the inbox page and the widget.

import { bellIcon, h, show } from "./dom.js";
import { LongTexts } from "./long-text.js";
import { RowBuilder } from "./row.js";

export class FeedView {
  #list = h("ol", { class: "rows" });
  #above = h("div", { class: "above" });
  #below = h("div");
  /** By id: a row's element, and the row as JSON when that was built. */
  #drawn = new Map();
  #container;
  #words;
  #parts;
  #builder;
  #longTexts;

  /** `parts` is as for `RowBuilder`, with the `filters`. */
  constructor(container, words, parts) {
    this.#container = container;
    this.#words = words;
    this.#parts = parts;
    this.#builder = new RowBuilder(words, parts);
    this.#longTexts = new LongTexts(this.#list, words);
    container.tabIndex = -1;
    container.append(this.#above, this.#list, this.#below);
  }

  draw() {
    const { rows, cursor, isLoaded, error } = this.#parts.feed;
    const restoreFocus = this.#noteFocus();
    this.#drawn = new Map(rows.map((row) => [row.id, this.#current(row)]));
    show(this.#above, error && this.#trouble(error));
    show(this.#list, [...this.#drawn.values()].map(({ element }) => element));
    show(this.#below,
      isLoaded && !rows.length && !cursor && this.#emptiness(),
      cursor && h("button", { class: "older", onclick: () => this.#loadOlder() }, this.#words.say("load_older")));
    this.#list.ariaBusy = !isLoaded;
    for (const time of this.#list.querySelectorAll("time")) this.#tellTime(time);
    this.#longTexts.measure();
    restoreFocus();
  }

  /** Puts the focus on the row with this id, or else at the top of the list. */
  focus(id) {
    (control(this.#drawn.get(id)?.element, "title") ?? this.#container).focus({ preventScroll: true });
  }

  // A row that has not changed keeps its element, and so its focus, selection and loaded images.
  #current(row) {
    const [json, before] = [JSON.stringify(row), this.#drawn.get(row.id)];
    return before?.json === json ? before : { json, element: this.#builder.build(row) };
  }

  /** Returns a function that moves a lost focus to the same row, or else to the nearest one left. */
  #noteFocus() {
    const active = () => this.#container.getRootNode().activeElement;
    const focused = active();
    if (!this.#container.contains(focused)) return () => {};
    const ids = [...this.#drawn.keys()];
    const index = ids.indexOf(focused.closest(".row")?.dataset.id);
    const nearest = index < 0 ? [] : [...ids.slice(index), ...ids.slice(0, index).reverse()];
    return () => {
      if (active() === focused) return;
      const id = nearest.find((each) => this.#drawn.has(each));
      // Another row's Acknowledge or answer must not be one key press away.
      const name = id === ids[index] || focused.closest(".controls") ? focused.dataset.control : null;
      const same = name && control(this.#drawn.get(id)?.element, name);
      if (same && !same.hidden) same.focus({ preventScroll: true });
      else this.focus(id);
    };
  }

  #tellTime(time) {
    const text = this.#words.ago(time.dateTime).replace(/^./, (first) => first.toUpperCase());
    if (time.textContent !== text) time.textContent = text;
  }

  #trouble(error) {
    const { say, failure } = this.#words;
    const { rows, refresh } = this.#parts.feed;
    return h("div", { class: "trouble" },
      h("span", { role: "alert" }, failure(error), rows.length > 0 && ` ${say("list_is_stale")}`),
      h("button", { onclick: refresh }, say("list_retry")));
  }

  #emptiness() {
    const { say } = this.#words;
    const { feed, filters } = this.#parts;
    const { archived, q } = feed.query;
    const kind = filters.isNarrowed ? "no_matches" : archived ? "empty_archive" : "empty";
    return h("div", { class: "empty" },
      bellIcon(), h("b", {}, say(kind)), h("p", {}, say(`${kind}_help`)),
      q && !archived && h("button", { onclick: () => filters.set({ archived: true }) }, say("search_archive")));
  }

  async #loadOlder() {
    const { feed, onError } = this.#parts;
    const shown = feed.rows.length;
    await feed.loadOlder().catch(onError);
    if (feed.rows[shown]) this.focus(feed.rows[shown].id);
  }
}

function control(row, name) {
  return row?.querySelector(`[data-control="${CSS.escape(name)}"]`);
}
