// Ties a page to the person it was made for, and notices when the browser is no longer theirs.

import { Api } from "../lib/api.js";
import { byId, h } from "../lib/dom.js";

/** Returns a client that the daemon refuses once someone else has signed in. */
export function apiForThisPerson(words) {
  const person = document.querySelector('meta[name="tidings-person"]').content;
  const ended = new AbortController();
  const api = new Api({
    person,
    signal: ended.signal,
    onSignedOut: () => {
      if (ended.signal.aborted) return;
      ended.abort();
      // Without any session, the same address gives the page that says how to get in.
      new Api().get("v1/me").then((other) => giveWayTo(other, words), () => location.reload());
    },
  });

  // Each page tells the other tabs whose it is. Only the daemon knows whose the cookie is now.
  const check = () => api.get("v1/inbox/count").catch(() => {});
  const tabs = new BroadcastChannel("tidings-person");
  tabs.addEventListener("message", ({ data }) => data === person || check());
  tabs.postMessage(person);
  addEventListener("pageshow", ({ persisted }) => persisted && check());
  return api;
}

// A reload would put the other person's page under a hand that is about to click.
function giveWayTo({ name }, { say }) {
  const heading = h("h1", { tabindex: -1 }, say("other_person"));
  const explanation = say("other_person_help", { name: document.querySelector("#person bdi").textContent });
  const main = document.querySelector("main");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  main.hidden = byId("person").hidden = document.querySelector("nav").hidden = true;
  main.after(h("main", { id: "other-person", class: "narrow" }, h("div", { class: "card" },
    heading,
    h("p", {}, explanation),
    h("a", { class: "button primary", href: location.pathname }, say("continue_as", { name })))));
  document.title = say("other_person");
  heading.focus();
}
