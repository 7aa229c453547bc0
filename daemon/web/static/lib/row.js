// Builds the element of one item. A control's `data-control` lets the focus find it after a redraw.

import { root } from "./api.js";
import { formatSize, h } from "./dom.js";
import { icon } from "./icons.js";

export class RowBuilder {
  #words;
  #parts;

  /**
   * `parts` has the `feed`, `archiver`, `links` and the reader `me`; `body(row)` makes a body,
   * `lead(row)` perhaps a control before it, and `onError` hears of a click that failed.
   */
  constructor(words, parts) {
    this.#words = words;
    this.#parts = parts;
  }

  build(row) {
    const { say } = this.#words;
    const { feed, links, lead, onError } = this.#parts;
    const href = links.ofRow(row);
    const { title, body } = this.#text(row, href);
    const opener = href && (title ?? h("a", { href, rel: "noreferrer", "data-control": "open" }, say("open_link")));

    const markRead = () => row.read_at || feed.mark(row, "read").catch(onError);
    const onclick = ({ target, button, detail }) => {
      if (target.closest("button, label") || button > 1) return;
      if (target.closest("a")) markRead();
      else if (button === 0 && detail < 2 && !String(getSelection())) opener ? opener.click() : markRead();
    };
    const classes = ["row", !row.read_at && "unread", href && "linked"].filter(Boolean).join(" ");
    const actions = row.actions.map((action) => this.#action(row, action)).filter(Boolean);

    return h("li", { class: classes, "data-id": row.id, onclick, onauxclick: onclick },
      lead?.(row),
      h("div", { class: "words", lang: row.language, dir: "auto" }, title, body),
      h("button", { class: "more", "data-control": "more", hidden: true }),
      row.attachments.length > 0 && h("div", { class: "files" }, row.attachments.map((file) => this.#file(file))),
      (row.question_status || actions.length > 0) && h("div", { class: "actions" },
        row.question_status && h("span", { class: "answer", dir: "auto" }, row.question_status), actions),
      h("div", { class: "facts" }, this.#facts(row), !title && opener),
      this.#outcome(row),
      this.#controls(row));
  }

  // A derived title is only the body's first words, so one of the two is enough.
  #text(row, href) {
    const { body: makeBody, links } = this.#parts;
    const body = row.body ? links.mend(makeBody(row)) : null;
    const isSaidTwice = body && row.title_is_derived;
    if (isSaidTwice && (body.textContent.trim() !== row.title || body.querySelector("a"))) {
      body.classList.add("untitled");
      Object.assign(body, { tabIndex: -1 }).dataset.control = "title";
      return { body };
    }
    const title = h(href ? "a" : "span",
      { class: "title", href, rel: href && "noreferrer", tabindex: !href && -1, "data-control": "title" },
      row.title);
    return { title, body: isSaidTwice ? null : body };
  }

  #facts(row) {
    const { say, has } = this.#words;
    return [
      this.#time(row.created_at),
      has(`priority_${row.priority}`) && h("span", { class: `tag ${row.priority}` }, say(`priority_${row.priority}`)),
      row.needs_action && h("span", { class: "tag" }, say("needs_action")),
      row.can_acknowledge && this.#button("acknowledge", {}, () => this.#parts.feed.acknowledge(row), say("acknowledge")),
    ];
  }

  #outcome(row) {
    const { say } = this.#words;
    return [
      row.acknowledged_at && h("div", { class: "outcome done" },
        h("b", {}, this.#whoAcknowledged(row)), " · ", this.#time(row.acknowledged_at)),
      // A question's own status says that it was withdrawn.
      row.cancelled && !row.question_status && h("div", { class: "outcome" }, h("b", {}, say("item_cancelled"))),
    ];
  }

  #whoAcknowledged({ acknowledged_by: by, acknowledged_by_name: name }) {
    const { say } = this.#words;
    if (!by) return say("acknowledged_by_someone");
    if (by === this.#parts.me.id) return say("acknowledged_by_you");
    const program = !name && by.match(/^(?:key|channel) (.+)/)?.[1];
    return program ? say("acknowledged_through", { name: program }) : say("acknowledged_by_name", { name: name ?? by });
  }

  #controls(row) {
    const { feed, archiver } = this.#parts;
    const named = (key) => ({ title: this.#words.say(key), "aria-label": this.#words.say(key) });
    const state = row.read_at ? "unread" : "read";
    const move = row.archived ? "unarchive" : "archive";
    return h("div", { class: "controls" },
      this.#button("mark", { ...named(`mark_${state}`), class: `mark-${state}` }, () => feed.mark(row, state)),
      this.#button("move", named(move), () => archiver.move(move, [row.id]), icon(move)));
  }

  // The second click of a double click would hit whatever has moved under the pointer.
  #button(control, attributes, act, content) {
    const onclick = ({ detail }) => detail < 2 && act().catch(this.#parts.onError);
    return h("button", { class: control, "data-control": control, ...attributes, onclick }, content);
  }

  // The list fills it in, and keeps it up to date.
  #time(moment) {
    return h("time", { datetime: moment, title: this.#words.date(moment, { dateStyle: "long", timeStyle: "short" }) });
  }

  #file({ name, size, path, is_image }) {
    if (!path) return h("span", { class: "file" }, h("bdi", {}, name), ` · ${this.#words.say("file_gone")}`);
    const href = new URL(path, root).href;
    if (!is_image) {
      return h("a", { class: "file", href }, h("bdi", {}, name), " ", h("small", {}, formatSize(size)));
    }
    return h("a", { class: "file image", href, target: "_blank", rel: "noreferrer", title: name },
      h("img", { src: href, alt: name, loading: "lazy" }));
  }

  #action(row, { id, label, url }) {
    const { feed, links } = this.#parts;
    if (id) return this.#button(`answer ${id}`, { class: "action", value: id }, () => feed.answer(row, id), label);
    const href = links.resolve(url);
    return href && h("a", { class: "action", href, rel: "noreferrer" }, label);
  }
}

export function plainBody(row) {
  return h("div", { class: "body plain" }, row.body);
}
