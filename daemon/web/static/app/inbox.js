// The inbox page.

import { byId, h } from "../lib/dom.js";
import { createInbox } from "../lib/inbox.js";
import { watchInbox } from "../lib/live.js";
import { plainBody } from "../lib/row.js";
import { api, me, say, showError, showUnread, words } from "./page.js";
import { keepPushFresh } from "./push.js";
import { Selection } from "./selection.js";

const MOST_COUNTED = 1000;
// Plain text comes with a style attribute for mail, which our CSP would block.
const PLAIN_PARAGRAPH = '<p style="white-space:pre-wrap">';

const selection = new Selection();
const { feed, filters, archiver, readAll, archiveRead } = createInbox(api, me, words, {
  list: byId("feed"), scope: document, isInHostPage: false,
  body: richBody, lead: selection.box, onDraw: draw, onError: showError,
});

function draw() {
  selection.draw();
  keepQueryInAddress();
  if (!feed.counts) return;
  const { unread, needs_action: waiting } = feed.counts;
  showUnread(unread);
  const count = waiting < MOST_COUNTED ? waiting : `${waiting.toLocaleString(words.language)}+`;
  const summary = [
    unread && say("unread_count", { count: unread }),
    waiting && say("open_count", { count }),
  ].filter(Boolean).join(" · ") || say("caught_up");
  if (byId("summary").textContent !== summary) byId("summary").textContent = summary;
}

// So that a reload, a bookmark and Back keep the search.
function keepQueryInAddress() {
  const address = new URL(location);
  address.search = new URLSearchParams(feed.query);
  if (address.href !== location.href) history.replaceState(null, "", address);
}

function richBody(row) {
  if (row.body_html.startsWith(PLAIN_PARAGRAPH)) return plainBody(row);
  const body = h("div", { class: "body" });
  // The daemon writes this HTML itself from parsed Markdown, with all text escaped.
  body.innerHTML = row.body_html.replaceAll(PLAIN_PARAGRAPH, '<p class="plain">');
  return body;
}

byId("all").append(readAll, archiveRead);
byId("list").before(filters.element, archiver.element);
selection.connect(feed, archiver);
filters.restore(new URLSearchParams(location.search));
watchInbox(api, feed.refresh);
// The settings page shows whether this device is subscribed; here a failure is only logged.
keepPushFresh().catch(console.warn);
