// The bell and its panel.

import { bellIcon, h } from "../lib/dom.js";
import { createInbox } from "../lib/inbox.js";
import { plainBody } from "../lib/row.js";

const MARGIN_PX = 8;

export class Dropdown {
  /** Null until `fill` is called. */
  feed = null;

  #words;
  #trouble = null;
  #badge = h("span", { class: "badge", part: "badge", hidden: true });
  #header;
  #notice = h("p", { class: "notice", role: "alert" });
  #failure = h("p", { class: "trouble", role: "alert", hidden: true });
  #content = h("div", { class: "content" });
  #readAll;
  #toldCount;

  // A popover: the browser lifts it above the page, and closes it on Escape or a click outside.
  constructor(words, { onOpen, signal }) {
    const { say, language } = words;
    this.#words = words;
    this.#header = h("div", { class: "head" }, h("b", {}, say("notifications")));
    this.bell = h("button", { class: "opener", part: "bell", popovertarget: "panel", lang: language },
      bellIcon(), this.#badge);
    this.panel = h("div", {
      id: "panel", part: "panel", popover: "auto", role: "dialog", lang: language, tabindex: -1,
      "aria-label": say("notifications"),
    }, this.#header, this.#notice, this.#content,
    language !== "en" && h("small", {}, say("machine_translation")));

    const follow = () => this.panel.matches(":popover-open") && this.#place();
    addEventListener("resize", follow, { signal });
    addEventListener("scroll", follow, { signal, capture: true, passive: true });
    this.panel.addEventListener("click", () => { this.#failure.hidden = true; }, { capture: true });
    this.panel.addEventListener("beforetoggle", ({ newState }) => {
      if (newState !== "open") return;
      this.#place();
      this.#failure.hidden = true;
      this.feed?.refresh();
      onOpen();
    });
    // What is typed here is not meant for the host page's shortcuts.
    for (const type of ["keydown", "keypress", "keyup"]) {
      this.panel.addEventListener(type, (event) => event.target.matches("input, select") && event.stopPropagation());
    }
  }

  /** Gives the panel this person's inbox. `onCount` hears of the unread count when it changes. */
  fill(api, me, onCount) {
    const onDraw = () => {
      this.#drawBell();
      const count = this.feed.counts?.unread;
      if (count !== this.#toldCount && !api.signal.aborted) onCount((this.#toldCount = count));
    };
    // After a 401 the notice says what has happened.
    const onError = (error) => error.status === 401
      || Object.assign(this.#failure, { textContent: this.#words.failure(error), hidden: false });
    const list = h("div", { class: "list" });
    const { feed, filters, archiver, readAll, archiveRead } = createInbox(api, me, this.#words, {
      list, scope: this.panel, isInHostPage: true, body: plainBody, onDraw, onError,
    });
    this.feed = feed;
    this.#readAll = readAll;
    this.#header.append(readAll);
    this.#showTenant(me);
    this.#content.append(
      filters.element, this.#failure, archiver.element, list, h("div", { class: "foot" }, archiveRead));
  }

  /** Hides the items unless `showTrouble` follows soon: a token that is being checked may be someone else's. */
  awaitCheck() {
    this.panel.classList.add("checking");
  }

  /** Shows the words with this key in place of the inbox, or with null the inbox again. */
  showTrouble(key) {
    const hadFocus = this.panel.matches(":focus-within");
    this.#trouble = key;
    // The host hears the count anew for each token.
    this.#toldCount = undefined;
    this.panel.classList.remove("checking");
    this.#notice.textContent = key ? this.#words.say(key) : "";
    this.#content.hidden = Boolean(key);
    if (this.#readAll) this.#readAll.hidden = Boolean(key);
    if (key && hadFocus) this.panel.focus();
    this.#drawBell();
  }

  #showTenant({ site, logo, palette }) {
    for (const [name, light] of Object.entries(palette?.light ?? {})) {
      for (const { style } of [this.bell, this.panel]) {
        style.setProperty(`--tenant-${name.replaceAll("_", "-")}`, `light-dark(${light}, ${palette.dark[name]})`);
      }
    }
    if (!logo) return;
    // Lazy, so that its host hears only of those who open the panel. `src` comes last, since it starts the request.
    this.#header.prepend(h("img", {
      class: "logo", part: "logo", alt: site, loading: "lazy", referrerpolicy: "no-referrer",
      onerror: ({ target }) => target.remove(), src: logo,
    }));
  }

  // A bell without a badge says "nothing unread", so it has a mark when that is not known.
  #drawBell() {
    const { say } = this.#words;
    const count = this.feed?.counts?.unread;
    const trouble = this.#trouble ?? (this.feed?.error ? "offline" : null);
    const hasCount = count && !this.#trouble;
    const state = [hasCount && say("unread_count", { count }), trouble && say(`bell_${trouble}`)]
      .filter(Boolean).join(", ");
    this.#badge.textContent = hasCount ? (count > 99 ? "99+" : count) : trouble && "!";
    this.#badge.hidden = !state;
    this.#badge.classList.toggle("unknown", Boolean(trouble));
    this.bell.ariaLabel = [say("notifications"), state].filter(Boolean).join(", ");
    this.bell.title = trouble ? say(trouble) : "";
  }

  /** Places the panel below the bell, or above it near the bottom. The style sheet keeps it on screen. */
  #place() {
    const { top, bottom, right } = this.bell.getBoundingClientRect();
    const isAbove = top > innerHeight * 0.6;
    this.panel.classList.toggle("upward", isAbove);
    this.panel.style.setProperty("--edge", `${(isAbove ? innerHeight - top : bottom) + MARGIN_PX}px`);
    this.panel.style.setProperty("--right", `${right}px`);
  }
}
