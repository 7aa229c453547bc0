// Where an item's links lead, and the plain URLs in its text.

import { root } from "./api.js";
import { h, safeUrl } from "./dom.js";

const DAEMONS_PAGE = /^\/(app\/(settings)?|admin\/|healthz)([?#]|$)/;
const DAEMONS_LINK = /^\/app\/(ack|answer|files|login|unsubscribe)\//;
// It ends at a blank, a quotation mark, or the punctuation of Chinese and Japanese.
const PLAIN_URL = /\bhttps?:\/\/[^\s<>"«»“”\u3000-\u303f\uff01-\uff20]+/gi;

export class Links {
  #me;
  #isInHostPage;

  constructor(me, { isInHostPage }) {
    this.#me = me;
    this.#isInHostPage = isInHostPage;
  }

  /** Returns the address that the item opens, or null. */
  ofRow({ links: { web, email } }) {
    if (!web?.startsWith("/")) return safeUrl(web);
    return this.#me.base_url ? safeUrl(email) : this.#ofPath(web);
  }

  /** The same for a button, or a link in a body. */
  resolve(url) {
    if (url?.startsWith("/")) return this.#ofPath(url);
    // For want of a `base_url` the daemon completes a path with its own address, as for mail.
    const { base_url: base, public_url: daemon } = this.#me;
    const path = !base && url?.startsWith(`${daemon}/`) && url.slice(daemon.length);
    const isApplications = path && !DAEMONS_PAGE.test(path) && !DAEMONS_LINK.test(path);
    return isApplications ? this.#ofPath(path) : safeUrl(url);
  }

  /** Points the links in `element` the right way, and makes links of its plain URLs. */
  mend(element) {
    for (const link of element.querySelectorAll("a")) {
      const href = this.resolve(link.getAttribute("href"));
      if (href) Object.assign(link, { href, rel: "noreferrer" });
      else link.replaceWith(...link.childNodes);
    }
    for (const node of textNodes(element)) {
      if (!node.parentElement.closest("a, code")) node.replaceWith(...this.#withLinks(node.data));
    }
    return element;
  }

  // A path belongs to the application. It is on this site in a host page, and beside a path prefix.
  #ofPath(path) {
    const isOnThisSite = this.#isInHostPage || root.pathname !== "/" || DAEMONS_PAGE.test(path);
    return isOnThisSite ? safeUrl(location.origin + path) : null;
  }

  * #withLinks(text) {
    let done = 0;
    for (const { 0: found, index } of text.matchAll(PLAIN_URL)) {
      const url = withoutPunctuation(found);
      const href = this.resolve(url);
      if (!href) continue;
      yield text.slice(done, index);
      yield h("a", { href, rel: "noreferrer" }, url);
      done = index + url.length;
    }
    yield text.slice(done);
  }
}

function textNodes(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode()) found.push(walker.currentNode);
  return found;
}

/** Leaves out what ends the sentence, and a closing bracket that the URL did not open. */
function withoutPunctuation(url) {
  const count = (character) => url.split(character).length;
  const surplus = { ")": count(")") - count("("), "]": count("]") - count("[") };
  let end = url.length;
  while (".,;:!?'’…".includes(url[end - 1]) || surplus[url[end - 1]]-- > 0) end -= 1;
  return url.slice(0, end);
}
