// Puts together what the inbox page and the widget both have: a feed, its filters and its buttons.

import { Archiver } from "./archiver.js";
import { h } from "./dom.js";
import { Feed } from "./feed.js";
import { Filters } from "./filters.js";
import { Links } from "./links.js";
import { FeedView } from "./rows.js";

/**
 * Draws the rows into `options.list`, and returns the other parts for the caller to place.
 * `onDraw` is called after each change. For the other options see `RowBuilder`, `Archiver` and `Links`.
 */
export function createInbox(api, me, givenWords, options) {
  const { list, scope, body, lead, onDraw, onError } = options;
  // The server's zone says nothing about when the reader's day ends.
  const words = me.timezone_is_default ? givenWords.inDevicesZone() : givenWords;
  const feed = new Feed(api, draw);
  const filters = new Filters(api, words, feed.find);
  const archiver = new Archiver(feed, words, { scope, onError, onClose: () => view.focus() });
  const links = new Links(me, options);
  const view = new FeedView(list, words, { feed, filters, archiver, links, me, body, lead, onError });

  // With `disabled`, a button would lose the focus as soon as it had done its work.
  const button = (key, act) => h("button", {
    "aria-disabled": "true",
    onclick: ({ currentTarget, detail }) =>
      currentTarget.ariaDisabled === "true" || detail > 1 || act().catch(onError),
  }, words.say(key));
  const readAll = button("mark_all_read", feed.markAllRead);
  const archiveRead = button("archive_all_read", () => archiver.archiveAllRead().then(() => archiver.focus()));

  function draw() {
    view.draw();
    readAll.ariaDisabled = !(feed.counts?.unread && filters.showsAllUnread);
    archiveRead.ariaDisabled = !(feed.rows.length && filters.showsAllRead);
    if (feed.isLoaded && !feed.error) filters.learnTypes(feed.rows);
    onDraw();
  }

  return { feed, filters, archiver, readAll, archiveRead };
}
