// This browser's push subscription, kept in step with the daemon.
// A classic script, since the service worker loads it too, and not every browser's can import.
//
// All tabs share the subscription, and the browser may have signed in as someone else since a tab
// was loaded. So the daemon is always asked first, and the browser is changed only if it agrees.

self.Subscriptions = class {
  #registration;
  #page;

  /**
   * A page gives `person`, whom it was made for, the device's `name`, and its own `call`. The worker
   * gives nothing, and acts for the person who subscribed.
   */
  constructor(registration, page = {}) {
    this.#registration = registration;
    this.#page = page;
  }

  /** Subscribes, in place of any earlier subscription, and gives the device's id. */
  async start() {
    const account = await this.#account();
    // One that we have no record of may be tied to another key.
    await this.#unsubscribe();
    return this.#register(account);
  }

  async stop() {
    const [known, account] = [await this.#recall(), await this.#account()];
    if (known && this.#isTheirs(known, account)) await this.#withdraw(known);
    await this.forget();
  }

  /** Ends it in the browser alone. If the daemon still has it, the push service's next answer removes it. */
  async forget() {
    await this.#unsubscribe();
    await this.#remember(null);
  }

  /** Renews it, which counts as a use, and gives the device's id if this device is notified. */
  async renew(fresh = null) {
    const known = await this.#recall();
    if (!known) return;
    const account = await this.#account();
    // A browser that has changed hands must not go on showing the last person's messages.
    if (!this.#isTheirs(known, account)) return this.forget();
    if (Notification.permission !== "granted") return this.stop();
    if (account.publicKey !== known.publicKey) return this.start();

    const current = fresh ?? await this.#registration.pushManager.getSubscription();
    if (JSON.stringify(current) === known.print) {
      // The person may have removed it from another device.
      const { items } = await this.call("GET", this.#devices(known));
      if (!items.some(({ id }) => id === known.id)) return this.forget();
    }
    return this.#register(account, current);
  }

  async call(method, path, body) {
    if (this.#page.call) return this.#page.call(method, path, body);
    const { person } = await this.#holder();
    const response = await fetch(new URL(`../${path}`, this.#registration.scope), {
      method,
      headers: { "Tidings-Page": "1", "Content-Type": "application/json", ...(person && { "Tidings-Person": person }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(10_000),
    });
    if (response.ok) return response.status === 204 ? null : response.json();
    throw Object.assign(new Error(`${method} ${path}: ${response.status}`), { status: response.status });
  }

  async #holder() {
    const { person, name } = this.#page.person ? this.#page : await this.#recall() ?? {};
    return { person, name };
  }

  async #account() {
    const [{ id }, { public_key }] = await Promise.all([this.call("GET", "v1/me"), this.call("GET", "v1/push-key")]);
    return { ...await this.#holder(), recipient: id, publicKey: public_key };
  }

  // `person` also names the tenant, but a record from an earlier version has none.
  #isTheirs(known, account) {
    return known.person ? known.person === account.person : known.recipient === account.recipient;
  }

  async #register(account, current = null) {
    const subscription = current ?? await this.#registration.pushManager.subscribe({
      userVisibleOnly: true,
      applicationServerKey: this.#bytes(account.publicKey),
    });
    const earlier = await this.#recall();
    const { id } = await this.call("POST", this.#devices(account), { ...subscription.toJSON(), name: account.name });
    await this.#remember({ ...account, id, print: JSON.stringify(subscription) });
    if (earlier && earlier.id !== id && this.#isTheirs(earlier, account)) await this.#withdraw(earlier).catch(() => {});
    return id;
  }

  async #withdraw(known) {
    await this.call("DELETE", `${this.#devices(known)}/${known.id}`).catch((error) => {
      if (error.status !== 404) throw error;
    });
  }

  async #unsubscribe() {
    await (await this.#registration.pushManager.getSubscription())?.unsubscribe();
  }

  #devices({ recipient }) {
    return `v1/recipients/${encodeURIComponent(recipient)}/push-subscriptions`;
  }

  #bytes(base64url) {
    const text = atob(base64url.replaceAll("-", "+").replaceAll("_", "/"));
    return Uint8Array.from(text, (character) => character.charCodeAt(0));
  }

  // A cache is the simplest storage that both a page and a service worker can reach.
  async #recall() {
    const cache = await caches.open("tidings");
    return (await cache.match(`${this.#registration.scope}device`))?.json();
  }

  async #remember(device) {
    const cache = await caches.open("tidings");
    await cache.put(`${this.#registration.scope}device`, new Response(JSON.stringify(device)));
  }
};
