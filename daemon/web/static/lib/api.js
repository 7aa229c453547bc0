// Calls to the daemon, for the pages and the widget alike.

/** Where the daemon is, path prefix included: this file is its app/static/lib/api.js. */
export const root = new URL("../../../", import.meta.url);

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Api {
  #token;
  #onSignedOut;

  /** Without a token it relies on the browser's cookies. */
  constructor({ token, onSignedOut } = {}) {
    this.#token = token;
    this.#onSignedOut = onSignedOut;
  }

  get = (path, query) => this.#call("GET", query ? `${path}?${withoutBlanks(query)}` : path);
  post = (path, body) => this.#call("POST", path, body);
  put = (path, body) => this.#call("PUT", path, body);
  delete = (path) => this.#call("DELETE", path);

  /** Returns the stream's URL. EventSource sends no header, so a token is exchanged for a ticket. */
  async streamUrl() {
    const url = new URL("v1/inbox/stream", root);
    if (this.#token) url.searchParams.set("ticket", (await this.post("v1/inbox/ticket")).ticket);
    return url;
  }

  async #call(method, path, body) {
    const headers = this.#token
      ? { Authorization: `Bearer ${this.#token}` }
      : { "Tidings-Page": "1" };
    const response = await fetch(new URL(path, root), {
      method,
      headers: body ? { ...headers, "Content-Type": "application/json" } : headers,
      body: body && JSON.stringify(body),
      credentials: this.#token ? "omit" : "same-origin",
      cache: "no-store",
      // A row is marked as read while the browser is already leaving for its link.
      keepalive: method === "POST" && !body,
    }).catch(() => {
      throw new ApiError(0, "the server cannot be reached");
    });
    if (response.ok) return response.status === 204 ? null : response.json();
    if (response.status === 401) this.#onSignedOut?.();
    const problem = await response.json().catch(() => ({}));
    throw new ApiError(response.status, problem.detail ?? `HTTP ${response.status}`);
  }
}

export function withoutBlanks(query) {
  return new URLSearchParams(Object.entries(query).filter(([, value]) => value));
}
