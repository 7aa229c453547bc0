// The inbox page.

import { byId, h } from "../lib/dom.js";
import { Feed } from "../lib/feed.js";
import { watchInbox } from "../lib/live.js";
import { FeedView, plainBody } from "../lib/rows.js";
import { api, showError, say, showUnread, words } from "./page.js";
import { keepPushFresh } from "./push.js";

const feed = new Feed(api, draw);
const view = new FeedView(byId("feed"), feed, words, { body: richBody, onError: showError });

function draw() {
  view.draw();
  if (!feed.isLoaded) return;
  showUnread(feed.unread);
  const summary = [
    feed.unread && say("unread_count", { count: feed.unread }),
    feed.open && say("open_count", { count: feed.open }),
  ].filter(Boolean).join(" · ") || say("caught_up");
  if (byId("summary").textContent !== summary) byId("summary").textContent = summary;
  byId("read-all").disabled = !feed.unread;
}

function richBody(row) {
  // Plain text comes with a style attribute for mail, which our CSP would block.
  if (row.body_html.startsWith("<p style=")) return plainBody(row);
  const body = h("div", { class: "body" });
  // The daemon writes this HTML itself from parsed Markdown, with all text escaped.
  body.innerHTML = row.body_html;
  return body;
}

byId("read-all").addEventListener("click", () => feed.markAllRead().catch(showError));
feed.refresh();
watchInbox(api, feed.refresh);
// The settings page shows whether this device is subscribed; here a failure is only logged.
keepPushFresh().catch(console.warn);
