// <tidings-inbox token="…">: a bell with a dropdown, in another application's page.
//
// It writes no style attribute and parses no HTML, so a strict CSP with Trusted Types lets it run.

import { Api, root } from "../lib/api.js";
import { bellIcon, h } from "../lib/dom.js";
import { Feed } from "../lib/feed.js";
import { watchInbox } from "../lib/live.js";
import { FeedView, plainBody } from "../lib/rows.js";
import { Words } from "../lib/words.js";

const RETRY_MS = 5000;
const MARGIN_PX = 8;

async function fetched(path) {
  const response = await fetch(new URL(path, root), { credentials: "omit" });
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return response;
}

async function styleSheet(path) {
  return new CSSStyleSheet().replace(await (await fetched(`app/static/${path}`)).text());
}

class TidingsInbox extends HTMLElement {
  static observedAttributes = ["token"];

  #session = null;

  constructor() {
    super();
    this.attachShadow({ mode: "open" });
  }

  connectedCallback() {
    this.#restart();
  }

  disconnectedCallback() {
    this.#session?.abort();
    this.#session = null;
  }

  attributeChangedCallback(name, before, after) {
    if (this.#session && before !== after) this.#restart();
  }

  #restart() {
    this.#session?.abort();
    const session = (this.#session = new AbortController());
    this.shadowRoot.replaceChildren();
    if (!this.getAttribute("token")) return;
    this.#start(session).catch((error) => {
      console.warn("tidings-inbox:", error.message);
      setTimeout(() => session.signal.aborted || this.#restart(), RETRY_MS);
    });
  }

  async #start(session) {
    const { signal } = session;
    let sayExpired = () => {};
    const api = new Api({
      token: this.getAttribute("token"),
      onSignedOut: () => {
        if (signal.aborted) return;
        session.abort();
        sayExpired();
        this.#tell("tidings-expired");
      },
    });
    const [me, ...sheets] = await Promise.all(
      [api.get("v1/me"), styleSheet("widget/widget.css"), styleSheet("lib/rows.css")]);
    const { language, table } = await (await fetched(`app/words/${me.language}`)).json();
    if (signal.aborted) return;

    const words = new Words(language, table, me.timezone);
    const parts = this.#build(words, signal);
    const complain = (text) => Object.assign(parts.trouble, { textContent: text, hidden: false });
    const onError = (error) => signal.aborted || complain(words.failure(error));
    sayExpired = () => {
      complain(words.say("session_over"));
      parts.list.hidden = parts.badge.hidden = parts.readAll.hidden = true;
    };

    let told;
    const feed = new Feed(api, () => {
      if (signal.aborted) return;
      view.draw();
      showCount(parts, words, feed.unread);
      if (feed.isLoaded && told !== feed.unread) this.#tell("tidings-count", { count: feed.unread });
      if (feed.isLoaded) told = feed.unread;
    });
    const view = new FeedView(parts.list, feed, words, { body: plainBody, onError });
    parts.readAll.addEventListener("click", () => feed.markAllRead().catch(onError));
    parts.panel.addEventListener("beforetoggle", ({ newState }) => {
      if (newState !== "open" || signal.aborted) return;
      parts.trouble.hidden = true;
      feed.refresh();
    });

    this.shadowRoot.adoptedStyleSheets = sheets;
    this.shadowRoot.replaceChildren(parts.bell, parts.panel);
    feed.refresh();
    watchInbox(api, feed.refresh, signal);
  }

  // A popover: the browser lifts it above the page, and closes it on Escape or a click outside.
  #build({ say, language }, signal) {
    const badge = h("span", { class: "badge", part: "badge", hidden: true });
    const bell = h("button", {
      class: "opener", part: "bell", popovertarget: "panel", "aria-label": say("notifications"),
    }, bellIcon(), badge);
    const readAll = h("button", { class: "read-all" }, say("mark_all_read"));
    const trouble = h("p", { class: "trouble", role: "alert", hidden: true });
    const list = h("div", { class: "list" });
    const panel = h("div", {
      id: "panel", part: "panel", popover: "auto", role: "dialog", lang: language,
      "aria-label": say("notifications"),
    },
    h("header", {}, h("b", {}, say("notifications")), readAll), trouble, list,
    language !== "en" && h("footer", {}, say("machine_translation")));

    const place = () => placeBeside(bell, panel);
    const follow = () => panel.matches(":popover-open") && place();
    panel.addEventListener("beforetoggle", place);
    addEventListener("resize", follow, { signal });
    addEventListener("scroll", follow, { signal, capture: true, passive: true });
    return { bell, badge, panel, readAll, trouble, list };
  }

  #tell(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
  }
}

function showCount({ bell, badge, readAll }, { say }, count) {
  badge.textContent = count > 99 ? "99+" : count;
  badge.hidden = readAll.disabled = !count;
  const unread = count ? `, ${say("unread_count", { count })}` : "";
  bell.setAttribute("aria-label", say("notifications") + unread);
}

/** Places the panel below the bell, or above it near the bottom. The style sheet keeps it on screen. */
function placeBeside(bell, panel) {
  const { top, bottom, right } = bell.getBoundingClientRect();
  const isAbove = top > innerHeight * 0.6;
  panel.classList.toggle("above", isAbove);
  panel.style.setProperty("--edge", `${(isAbove ? innerHeight - top : bottom) + MARGIN_PX}px`);
  panel.style.setProperty("--right", `${right}px`);
}

if (!customElements.get("tidings-inbox")) customElements.define("tidings-inbox", TidingsInbox);
