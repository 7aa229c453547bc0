// The search field and the filters above a feed.

import { h, show } from "./dom.js";
import { icon } from "./icons.js";

const TYPING_MS = 250;
const LONGEST_SEARCH = 200;
const SWITCHES = { unread: "filter_unread", needs_action: "needs_action", archived: "filter_archived" };

export class Filters {
  #query = {};
  #api;
  #words;
  #onChange;
  #search;
  #type;
  #switches;
  #typing;
  /** Labels by type. */
  #types = new Map();
  #typesAreAskedFor = false;

  /** `onChange` gets the query for `Feed.find`. */
  constructor(api, words, onChange) {
    const { say } = words;
    this.#api = api;
    this.#words = words;
    this.#onChange = onChange;
    this.#search = h("input", {
      type: "search", maxlength: LONGEST_SEARCH, placeholder: say("search_items"), "aria-label": say("search_items"),
      oninput: () => {
        clearTimeout(this.#typing);
        this.#typing = setTimeout(() => this.set({}), TYPING_MS);
      },
      onkeydown: ({ key }) => key === "Enter" && this.set({}),
    });
    this.#type = h("select", {
      "aria-label": say("filter_type"), onchange: () => this.set({ type: this.#type.value }),
    });
    this.#switches = Object.entries(SWITCHES).map(([name, label]) => h("button", {
      value: name, onclick: () => this.set({ [name]: !this.#query[name] }),
    }, say(label)));
    this.element = h("div", { class: "filters", role: "search", "aria-label": say("notifications") },
      h("div", { class: "search" }, icon("search"), this.#search),
      this.#type,
      h("div", { class: "switches" }, this.#switches));
    this.#draw();
  }

  /** Whether only a part of the inbox, or of the archive, is asked for. */
  get isNarrowed() {
    return Object.keys(this.#query).some((name) => name !== "archived");
  }

  /** Whether the view has all that "Mark all as read" would change. */
  get showsAllUnread() {
    return Object.keys(this.#query).every((name) => name === "unread");
  }

  /** Whether it has all that "Archive all read" would. */
  get showsAllRead() {
    return Object.keys(this.#query).length === 0;
  }

  /** Takes the filters from the parameters of a page's address. */
  restore(parameters) {
    this.#search.value = (parameters.get("q") ?? "").slice(0, LONGEST_SEARCH);
    const switches = Object.keys(SWITCHES).map((name) => [name, parameters.get(name) === "true"]);
    this.set({ type: parameters.get("type"), ...Object.fromEntries(switches) });
  }

  set(changes) {
    clearTimeout(this.#typing);
    const wanted = { ...this.#query, q: this.#search.value.trim(), ...changes };
    this.#query = Object.fromEntries(Object.entries(wanted).filter(([, value]) => value));
    this.#draw();
    this.#onChange(this.#query);
  }

  /** Fetches the choice of types: once, and again when one of these rows has a new type. */
  async learnTypes(rows) {
    const unknown = rows.filter(({ type }) => type && !this.#types.has(type));
    if (this.#typesAreAskedFor && !unknown.length) return;
    this.#typesAreAskedFor = true;
    for (const { type } of unknown) this.#types.set(type, type);
    try {
      const { items } = await this.#api.get("v1/me/types");
      for (const { type, label } of items) this.#types.set(type, label || type);
    } catch {
      this.#typesAreAskedFor = false;
    }
    this.#draw();
  }

  #draw() {
    const { type = "" } = this.#query;
    if (type && !this.#types.has(type)) this.#types.set(type, type);
    const sorted = [...this.#types].sort(([, one], [, other]) => one.localeCompare(other, this.#words.language));
    show(this.#type, [["", this.#words.say("filter_any_type")], ...sorted].map(
      ([value, label]) => h("option", { value }, label)));
    this.#type.value = type;
    this.#type.hidden = !this.#types.size;
    for (const button of this.#switches) button.ariaPressed = Boolean(this.#query[button.value]);
  }
}
