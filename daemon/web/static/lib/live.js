// Says when an inbox may have changed: on word from the stream, and now and then without it.

const POLL_MS = 60_000;
const reconnectMs = () => 5000 + 2000 * Math.random();

/** Calls `onChange` until `signal` is aborted. */
export function watchInbox(api, onChange, signal = new AbortController().signal) {
  let source, retry;
  let turn = 0;

  function disconnect() {
    turn += 1;
    source?.close();
    clearTimeout(retry);
  }

  // Not left to EventSource, which would use its ticket again, and gives up on an error status.
  function connectLater() {
    disconnect();
    retry = setTimeout(wake, reconnectMs());
  }

  async function connect() {
    disconnect();
    // A browser opens six connections to a host over HTTP/1.1: hidden tabs must not hold them.
    if (document.hidden) return;
    const mine = turn;
    const url = await api.streamUrl().catch(() => null);
    if (mine !== turn) return;
    if (!url) return connectLater();
    source = new EventSource(url);
    source.addEventListener("notifications.unread", onChange);
    source.addEventListener("notifications.changed", onChange);
    source.addEventListener("error", connectLater);
  }

  function wake() {
    connect();
    if (!document.hidden) onChange();
  }

  const poll = setInterval(onChange, POLL_MS);
  document.addEventListener("visibilitychange", wake, { signal });
  addEventListener("online", wake, { signal });
  signal.addEventListener("abort", () => {
    disconnect();
    clearInterval(poll);
  });
  connect();
}
