// The widget's token: whose it is, and getting a new one from the host page when it has expired.

import { Api, ApiError } from "../lib/api.js";

const RENEWAL_MS = 3000;
const RETRY_MS = 5000;
const BETWEEN_REFUSALS_MS = 10_000;

export class Session {
  /** The person of the last token that worked, and a name for them that is unique across tenants. */
  me = null;
  person = null;
  /** The key of the words that say why nothing can be shown, or null. */
  trouble = null;

  #onChange;
  #askHost;
  /** With a token that is known to work. */
  #api = null;
  /** While a token is checked or waited for, requests wait for this. */
  #pending = null;
  #timers = [];
  #turn = 0;
  #askedAt = -Infinity;

  constructor({ onChange, askHost }) {
    this.#onChange = onChange;
    this.#askHost = askHost;
  }

  async use(token) {
    this.end();
    const [turn, api] = [this.#turn, new Api({ token })];
    this.#pending ??= Promise.withResolvers();
    const { me, error } = await api.get("v1/me").then((me) => ({ me }), (error) => ({ error }));
    if (turn !== this.#turn) return;
    if (me) {
      Object.assign(this, { me, person: JSON.stringify([me.tenant, me.id]) });
      this.#api = api;
      this.#askedAt = -Infinity;
      this.#settle(null);
    } else if ([401, 403].includes(error.status)) {
      this.#renew();
    } else {
      // The token may be someone else's, so the rows on show cannot stay.
      this.#settle("offline");
      this.#after(RETRY_MS, () => this.use(token));
    }
  }

  end() {
    this.#turn += 1;
    this.#api = null;
    for (const timer of this.#timers.splice(0)) clearTimeout(timer);
  }

  /** Asks once more, in case the host page could not get a token the last time. */
  askAgain = () => this.trouble === "session_over" && !this.#pending && this.#askHost();

  /** Returns a client like `Api` that outlasts a token, and acts for the present person only. */
  client(signal) {
    const { person } = this;
    const call = async (request) => {
      await this.#pending?.promise;
      const api = this.#api;
      if (!api || person !== this.person) throw new ApiError(401, "the session has ended");
      try {
        return await request(api);
      } catch (error) {
        if (error.status !== 401) throw error;
        if (api === this.#api) this.#renew();
        return call(request);
      }
    };
    return {
      person,
      signal,
      get: (path, query) => call((api) => api.get(path, query)),
      post: (path, body) => call((api) => api.post(path, body)),
      streamUrl: () => call((api) => api.streamUrl()),
    };
  }

  #renew() {
    this.#api = null;
    this.#pending ??= Promise.withResolvers();
    this.#after(RENEWAL_MS, () => this.#settle("session_over"));
    // A host that answers with one bad token after another must not be asked without a pause.
    this.#after(Math.max(0, this.#askedAt + BETWEEN_REFUSALS_MS - Date.now()), () => {
      this.#askedAt = Date.now();
      this.#askHost();
    });
  }

  #settle(trouble) {
    this.trouble = trouble;
    this.#pending?.resolve();
    this.#pending = null;
    this.#onChange();
  }

  #after(milliseconds, act) {
    this.#timers.push(setTimeout(act, milliseconds));
  }
}
