// The rows of an inbox that are on show: always one unbroken run from the newest down.

const PAGE = 50;
const MOST_NEW_ROWS = 200;
const BREATHER_MS = 150;

export class Feed {
  rows = [];
  cursor = null;
  unread = 0;
  open = 0;
  isLoaded = false;
  /** Why the last refresh failed, if it did. */
  error = null;

  #api;
  #onChange;
  #work = Promise.resolve();
  #refreshIsWaiting = false;

  constructor(api, onChange) {
    this.#api = api;
    this.#onChange = onChange;
  }

  /** Reloads the rows. During a burst of calls, one runs and one waits. */
  refresh = () => {
    if (this.#refreshIsWaiting) return;
    this.#refreshIsWaiting = true;
    this.#inTurn(async () => {
      this.#refreshIsWaiting = false;
      this.error = await this.#readAgain().then(() => null, (error) => error);
    });
    this.#work = this.#work.then(() => new Promise((done) => setTimeout(done, BREATHER_MS)));
  };

  loadOlder = () => this.#inTurn(async () => {
    if (!this.cursor) return;
    const page = await this.#page(this.cursor);
    this.rows = [...this.rows, ...page.items];
    this.cursor = page.next_cursor;
  });

  markRead = (row) => this.#change(`v1/inbox/${row.id}/read`);
  markAllRead = () => this.#change("v1/inbox/read-all");

  async acknowledge(row) {
    await this.#api.post(`v1/events/${row.event_id}/ack`);
    await this.markRead(row);
  }

  /** Gives an answer. If another came first, the row then shows that one. */
  async answer(row, answer) {
    try {
      await this.#api.post(`v1/events/${row.event_id}/answer`, { answer });
    } catch (error) {
      if (error.status !== 409) throw error;
    }
    this.refresh();
  }

  // Sent at once and not in turn, since the page may be about to close.
  async #change(path) {
    await this.#api.post(path);
    this.refresh();
  }

  // All that is on show is read again, since any row may have been read elsewhere, or hidden.
  async #readAgain() {
    const oldest = this.rows.at(-1)?.id;
    const rows = [];
    let page, end;
    do {
      page = await this.#page(page?.next_cursor);
      rows.push(...page.items);
      end = rows.findIndex((row) => row.id === oldest) + 1;
    } while (oldest && !end && page.next_cursor && rows.length < this.rows.length + MOST_NEW_ROWS);

    const endsAsBefore = end > 0 && this.cursor !== null && end >= PAGE;
    this.rows = endsAsBefore ? rows.slice(0, end) : rows;
    this.cursor = endsAsBefore ? this.cursor : page.next_cursor;
    Object.assign(this, { unread: page.unread, open: page.open, isLoaded: true });
  }

  #page(before) {
    return this.#api.get("v1/inbox", { before, limit: PAGE });
  }

  #inTurn(task) {
    const result = this.#work.then(task).finally(this.#onChange);
    this.#work = result.catch(() => {});
    return result;
  }
}
