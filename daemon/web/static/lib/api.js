// Calls to the daemon, for the pages and the widget alike.

/** Where the daemon is, path prefix included: this file is under its app/static/. */
export const root = new URL(import.meta.url.slice(0, import.meta.url.lastIndexOf("app/static/")));

const TIMEOUT_MS = 10_000;

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Api {
  #options;

  /**
   * Without a `token` it relies on the browser's cookies. `person` is whom the page was made for:
   * once the cookie is someone else's, the daemon refuses, and `onSignedOut` is called as for a 401.
   * `signal` is aborted when the page is of no more use to that person.
   */
  constructor(options = {}) {
    this.#options = { timeoutMs: TIMEOUT_MS, ...options };
  }

  get person() {
    return this.#options.person;
  }

  get signal() {
    return this.#options.signal;
  }

  /** Returns a client like this one with other options, such as `headers` or `timeoutMs`. */
  with = (options) => new Api({ ...this.#options, ...options });

  get = (path, query) => this.#call("GET", query ? `${path}?${withoutBlanks(query)}` : path);
  post = (path, body) => this.#call("POST", path, body);
  put = (path, body) => this.#call("PUT", path, body);
  delete = (path) => this.#call("DELETE", path);

  /** Returns the stream's URL. EventSource sends no header, so a token is exchanged for a ticket. */
  async streamUrl() {
    const { token, person } = this.#options;
    const url = new URL("v1/inbox/stream", root);
    if (token) url.searchParams.set("ticket", (await this.post("v1/inbox/ticket")).ticket);
    else if (person) url.searchParams.set("person", person);
    return url;
  }

  async #call(method, path, body) {
    const { token, person, headers, timeoutMs, onSignedOut } = this.#options;
    const unanswered = () => {
      throw new ApiError(0, "the server cannot be reached");
    };
    const response = await fetch(new URL(path, root), {
      method,
      headers: {
        ...(token ? { Authorization: `Bearer ${token}` } : { "Tidings-Page": "1" }),
        ...(person && { "Tidings-Person": person }),
        ...(body && { "Content-Type": "application/json" }),
        ...headers,
      },
      body: body && JSON.stringify(body),
      credentials: token ? "omit" : "same-origin",
      cache: "no-store",
      signal: AbortSignal.timeout(timeoutMs),
      // A row is marked as read while the browser is already leaving for its link.
      keepalive: method === "POST" && !body,
    }).catch(unanswered);
    if (response.ok) return response.status === 204 ? null : response.json().catch(unanswered);
    if (response.status === 401) onSignedOut?.();
    const problem = await response.json().catch(() => ({}));
    throw new ApiError(response.status, problem.detail ?? `HTTP ${response.status}`);
  }
}

export function withoutBlanks(query) {
  return new URLSearchParams(Object.entries(query).filter(([, value]) => value));
}
