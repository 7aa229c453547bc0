// <tidings-inbox token="…">: a bell with a dropdown, in another application's page.
//
// It writes no style attribute and parses no HTML, so a strict CSP with Trusted Types lets it run.

import { root } from "../lib/api.js";
import { watchInbox } from "../lib/live.js";
import { Words } from "../lib/words.js";
import { Dropdown } from "./dropdown.js";
import { Session } from "./session.js";

const RETRY_MS = 5000;
const TIMEOUT_MS = 10_000;

async function fetched(path) {
  const response = await fetch(new URL(path, root), { credentials: "omit", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return response;
}

async function styleSheet(path) {
  return new CSSStyleSheet().replace(await (await fetched(`app/static/${path}`)).text());
}

class TidingsInbox extends HTMLElement {
  static observedAttributes = ["token"];

  #isConnected = false;
  #session = null;
  /** What is on show, or being loaded: `{ person, dropdown, api, ended }`. */
  #view = null;
  #watch = null;

  constructor() {
    super();
    this.attachShadow({ mode: "open" });
  }

  connectedCallback() {
    this.#isConnected = true;
    this.#takeToken();
  }

  disconnectedCallback() {
    this.#isConnected = false;
    this.#stop();
  }

  attributeChangedCallback(name, before, after) {
    if (this.#isConnected && before !== after) this.#takeToken();
  }

  #takeToken() {
    const token = this.getAttribute("token");
    if (!token) return this.#stop();
    this.#session ??= new Session({
      onChange: () => this.#follow(),
      askHost: () => this.#tell("tidings-expired"),
    });
    this.#view?.dropdown?.awaitCheck();
    this.#session.use(token);
  }

  #stop() {
    this.#session?.end();
    this.#session = null;
    this.#clear();
  }

  #clear() {
    this.#watch?.abort();
    this.#view?.ended.abort();
    this.#view = null;
    this.shadowRoot.replaceChildren();
  }

  // A new token of the same person changes nothing on screen.
  #follow() {
    const { person, trouble } = this.#session;
    if (this.#view?.person !== person) {
      this.#clear();
      this.#view = { person, ended: new AbortController() };
      this.#load(this.#view);
    }
    const { dropdown, api } = this.#view;
    this.#watch?.abort();
    dropdown?.showTrouble(trouble);
    if (!api || trouble) return;
    // The stream ends with the token that opened it, so each token gets a new one.
    this.#watch = new AbortController();
    watchInbox(api, dropdown.feed.refresh, this.#watch.signal);
    dropdown.feed.refresh();
  }

  async #load(view) {
    const { signal } = view.ended;
    if (signal.aborted) return;
    const { me, askAgain } = this.#session;
    const wanted = me?.language ?? (this.closest("[lang]")?.lang || navigator.language);
    const loaded = await Promise.all([
      fetched(`app/words/${encodeURIComponent(wanted)}`).then((response) => response.json()),
      styleSheet("widget/widget.css"),
      styleSheet("lib/rows.css"),
    ]).catch((error) => console.warn("tidings-inbox:", error.message));
    if (signal.aborted) return;
    if (!loaded) return setTimeout(() => this.#load(view), RETRY_MS);

    const [{ language, table }, ...sheets] = loaded;
    view.dropdown = new Dropdown(new Words(language, table, me?.timezone), { onOpen: askAgain, signal });
    addEventListener("online", askAgain, { signal });
    if (me) {
      view.api = this.#session.client(signal);
      view.dropdown.fill(view.api, me, (count) => this.#tell("tidings-count", { count }));
    }
    this.shadowRoot.adoptedStyleSheets = sheets;
    this.shadowRoot.replaceChildren(view.dropdown.bell, view.dropdown.panel);
    this.#follow();
  }

  #tell(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
  }
}

if (!customElements.get("tidings-inbox")) customElements.define("tidings-inbox", TidingsInbox);
