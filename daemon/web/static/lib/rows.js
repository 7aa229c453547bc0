// Draws a feed, for the inbox page and the widget.

import { root } from "./api.js";
import { bellIcon, formatSize, h, safeUrl, show } from "./dom.js";

export class FeedView {
  #list = h("ol", { class: "rows" });
  #above = h("div");
  #below = h("div");
  #feed;
  #words;
  #options;

  /** `options.body(row)` makes a row's body; `options.onError` hears of a click that failed. */
  constructor(container, feed, words, options) {
    this.#feed = feed;
    this.#words = words;
    this.#options = options;
    container.replaceChildren(this.#above, this.#list, this.#below);
  }

  draw() {
    const { rows, cursor, isLoaded, error } = this.#feed;
    const { say, failure } = this.#words;
    show(this.#above, error && h("p", { class: "trouble", role: "alert" }, failure(error)));
    show(this.#list, rows.map((row) => this.#row(row)));
    show(this.#below,
      isLoaded && !rows.length && h("div", { class: "empty" },
        bellIcon(), h("b", {}, say("empty")), h("p", {}, say("empty_help"))),
      cursor && h("button", { class: "older", onclick: () => this.#loadOlder() }, say("load_older")));
  }

  async #loadOlder() {
    const shown = this.#feed.rows.length;
    await this.#feed.loadOlder().catch(this.#options.onError);
    this.#list.children[shown]?.querySelector(".title").focus({ preventScroll: true });
  }

  #row(row) {
    const { say, ago, date } = this.#words;
    const markRead = () => row.read_at || this.#feed.markRead(row).catch(this.#options.onError);
    const acknowledge = () => this.#feed.acknowledge(row).catch(this.#options.onError);
    // Without a base URL there is only the path, which is then on the page's own site.
    const href = safeUrl(row.links.email ?? (row.links.web && new URL(row.links.web, location).href));
    const key = `row-${row.id}`;

    // A derived title is only the body's first words, so a short body can stand in its place.
    const isOneLine = row.title_is_derived && row.title === row.body.trim();
    const title = h(href ? "a" : "span",
      { class: "title", href, rel: href && "noreferrer", tabindex: !href && -1, "data-key": key },
      row.title);
    const hasMarkup = /<a /.test(row.body_html);
    const body = row.body && !(isOneLine && !hasMarkup) && this.#options.body(row);

    const onclick = ({ target, button }) => {
      if (target.closest("button") || button > 1) return;
      if (target.closest("a")) markRead();
      else if (button === 0 && !String(getSelection())) href ? title.click() : markRead();
    };
    const classes = ["row", !row.read_at && "unread", href && "linked"].filter(Boolean).join(" ");
    const isUrgent = this.#words.has(`priority_${row.priority}`);
    const fullTime = date(row.created_at, { dateStyle: "long", timeStyle: "short" });

    return h("li", { class: classes, "data-id": row.id, onclick, onauxclick: onclick },
      h("div", { class: "words", lang: row.language, dir: "auto" }, title, body),
      row.attachments.length > 0 && h("div", { class: "files" }, row.attachments.map((file) => this.#file(file))),
      (row.question_status || row.actions.length > 0) && h("div", { class: "actions" },
        row.question_status && h("span", { class: "answer", dir: "auto" }, row.question_status),
        row.actions.map((action) => this.#action(row, action, key))),
      !row.read_at && h("button", {
        class: "dot", title: say("mark_read"), "aria-label": say("mark_read"), "data-key": key,
        onclick: markRead,
      }),
      h("div", { class: "facts" },
        h("time", { datetime: row.created_at, title: fullTime }, ago(row.created_at)),
        isUrgent && h("span", { class: `tag ${row.priority}` }, say(`priority_${row.priority}`)),
        row.open && h("span", { class: "tag" }, say("needs_action")),
        row.can_acknowledge && h("button", {
          class: "acknowledge", "data-key": key, onclick: acknowledge,
        }, say("acknowledge"))));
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

  #action(row, { id, label, url }, key) {
    if (!id) return h("a", { class: "action", href: safeUrl(url.startsWith("/") ? new URL(url, location).href : url), rel: "noreferrer" }, label);
    const onclick = () => this.#feed.answer(row, id).catch(this.#options.onError);
    return h("button", { class: "action", value: id, "data-key": key, "data-event": row.event_id, onclick }, label);
  }
}

export function plainBody(row) {
  return h("div", { class: "body plain" }, row.body);
}
