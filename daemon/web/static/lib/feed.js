// The rows of an inbox that are on show: always one unbroken run of matches from the newest down.

const PAGE = 50;
const MOST_NEW_ROWS = 200;
const BREATHER_MS = 150;
const RETRY_MS = 5000;

export class Feed {
  /** The filters of `GET /v1/inbox`. */
  query = {};
  rows = [];
  cursor = null;
  /** `unread` and `needs_action` of the whole inbox, once they are known. */
  counts = null;
  /** Whether `rows` answer `query`. Until they do, the earlier rows stay on show. */
  isLoaded = false;
  /** Why the last refresh failed, if it did. */
  error = null;

  #api;
  #onChange;
  #work = Promise.resolve();
  #refreshIsWaiting = false;
  #retry;

  constructor(api, onChange) {
    this.#api = api;
    this.#onChange = onChange;
  }

  /** Starts again with other filters, without waiting for a request that is under way. */
  find = (query) => {
    Object.assign(this, { query: { ...query }, isLoaded: false, cursor: null });
    this.#work = Promise.resolve();
    this.#refreshIsWaiting = false;
    this.refresh();
    this.#onChange();
  };

  /** Reloads the rows. During a burst of calls, one runs and one waits. */
  refresh = () => {
    if (this.#refreshIsWaiting || this.#api.signal.aborted) return;
    this.#refreshIsWaiting = true;
    this.#inTurn((query) => {
      this.#refreshIsWaiting = false;
      clearTimeout(this.#retry);
      return this.#readAgain(query).catch((error) => this.#afterFailure(error));
    });
    this.#work = this.#work.then(() => new Promise((done) => setTimeout(done, BREATHER_MS)));
  };

  loadOlder = () => this.#inTurn(async (query) => {
    if (!this.cursor) return {};
    const page = await this.#page(query, this.cursor);
    return { rows: [...this.rows, ...page.items], cursor: page.next_cursor };
  });

  /** Posts a change, at once and not in turn, since the page may be about to close. */
  change = (path, body) => this.#api.post(path, body).finally(this.refresh);

  mark = (row, state) => this.change(`v1/inbox/${row.id}/${state}`);
  markAllRead = () => this.change("v1/inbox/read-all");

  /** If it was cancelled or someone else came first, the row then says so. */
  acknowledge = (row) => this.change(`v1/events/${row.event_id}/ack`);

  /** Gives an answer. If another came first, the row then shows that one. */
  async answer(row, answer) {
    try {
      await this.change(`v1/events/${row.event_id}/answer`, { answer });
    } catch (error) {
      if (error.status !== 409) throw error;
    }
  }

  // All that is on show is read again, since any row may have changed or gone.
  async #readAgain(query) {
    const shown = this.isLoaded ? this.rows : [];
    const oldest = shown.at(-1);
    const rows = [];
    const isShort = () => oldest && rows.length < shown.length + MOST_NEW_ROWS
      && rows.every((row) => isNewer(row, oldest));
    let page;
    do {
      page = await this.#page(query, page?.next_cursor);
      rows.push(...page.items);
    } while (page.next_cursor && isShort());

    const end = rows.findIndex((row) => row.id === oldest?.id) + 1;
    const endsAsBefore = this.cursor !== null && end >= PAGE && end < rows.length;
    return {
      rows: endsAsBefore ? rows.slice(0, end) : rows,
      cursor: endsAsBefore ? this.cursor : page.next_cursor,
      counts: { unread: page.unread, needs_action: page.needs_action },
      isLoaded: true,
      error: null,
    };
  }

  #afterFailure(error) {
    // Whoever gave us the client tells of an ended session.
    if (error.status === 401) return {};
    clearTimeout(this.#retry);
    this.#retry = setTimeout(this.refresh, RETRY_MS);
    return { error, rows: this.isLoaded ? this.rows : [] };
  }

  #page(query, before) {
    return this.#api.get("v1/inbox", { ...query, before, limit: PAGE });
  }

  // A task gives the fields to change. They are dropped if the query has changed meanwhile.
  #inTurn(task) {
    const { query } = this;
    const result = this.#work.then(async () => {
      const changes = query === this.query && await task(query);
      if (query !== this.query) return;
      Object.assign(this, changes);
      this.#onChange();
    });
    this.#work = result.catch(() => {});
    return result;
  }
}

function isNewer(one, other) {
  return (Date.parse(one.created_at) - Date.parse(other.created_at) || one.id - other.id) > 0;
}
