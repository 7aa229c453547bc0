// This browser's push subscription, kept in step with the daemon.
// A classic script, since the service worker loads it too, and not every browser's can import.

self.Subscriptions = class {
  #registration;
  #root;

  constructor(registration) {
    this.#registration = registration;
    this.#root = new URL("..", registration.scope);
  }

  /** Subscribes, in place of any earlier subscription, and gives the device's id. */
  async start(recipient, publicKey, fresh = null) {
    const { pushManager } = this.#registration;
    const subscription = fresh ?? await pushManager.subscribe({
      userVisibleOnly: true,
      applicationServerKey: this.#bytes(publicKey),
    });
    const earlier = await this.#recall();
    const { id } = await this.call("POST", this.#devices(recipient), subscription.toJSON());
    await this.#remember({ recipient, id, publicKey, print: JSON.stringify(subscription) });
    if (earlier && earlier.id !== id) await this.#withdraw(earlier);
    return id;
  }

  async stop() {
    const known = await this.#recall();
    await (await this.#registration.pushManager.getSubscription())?.unsubscribe();
    await this.#remember(null);
    if (known) await this.#withdraw(known);
  }

  /** Renews what has changed, and gives the device's id, or null if this device is not notified. */
  async renew(fresh = null) {
    const known = await this.#recall();
    if (!known) return null;
    const { id: recipient } = await this.call("GET", "v1/me");
    // A browser that has changed hands must not go on showing the last person's messages.
    if (recipient !== known.recipient || Notification.permission !== "granted") return this.#end();

    const { public_key: publicKey } = await this.call("GET", "v1/push-key");
    const current = fresh ?? await this.#registration.pushManager.getSubscription();
    if (publicKey !== known.publicKey) {
      await current?.unsubscribe();
      return this.start(recipient, publicKey);
    }
    if (JSON.stringify(current) !== known.print) return this.start(recipient, publicKey, current);
    // Unchanged, but the person may have removed it from another device.
    const { items } = await this.call("GET", this.#devices(recipient));
    return items.some(({ id }) => id === known.id) ? known.id : this.#end();
  }

  async call(method, path, body) {
    const response = await fetch(new URL(path, this.#root), {
      method,
      headers: { "Tidings-Page": "1", "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const answer = await response.json().catch(() => null);
    if (!response.ok) throw new Error(answer?.detail ?? `HTTP ${response.status}`);
    return answer;
  }

  async #end() {
    await this.stop();
    return null;
  }

  // If this fails, the push service's answer to the next message has the daemon delete it.
  #withdraw({ recipient, id }) {
    return this.call("DELETE", `${this.#devices(recipient)}/${id}`).catch(() => {});
  }

  #devices(recipient) {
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
