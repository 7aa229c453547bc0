// Says when an inbox may have changed: on word from the stream, and now and then without it.

import { root } from "./api.js";
import { takeTurns } from "./election.js";

const POLL_MS = 60_000;
const CONNECT_MS = 10_000;
const reconnectMs = () => 5000 + 2000 * Math.random();

/** Calls `onChange` until `signal` is aborted. */
export function watchInbox(api, onChange, signal = api.signal) {
  if (signal.aborted) return;
  // A browser opens six connections to a host over HTTP/1.1, so one person's views share a stream.
  const lead = (tellOthers, term) => followStream(api, term, () => {
    tellOthers();
    onChange();
  });
  takeTurns(`tidings-stream ${root} ${api.person}`, { lead, onNews: onChange }, signal);

  const poll = setInterval(() => onChange(), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(poll));
  const catchUp = () => document.hidden || onChange();
  document.addEventListener("visibilitychange", catchUp, { signal });
  addEventListener("online", catchUp, { signal });
}

// The stream's first event comes on connecting, so what was missed is fetched then.
function followStream(api, signal, onChange) {
  let source, timer;
  let turn = 0;

  function disconnect() {
    turn += 1;
    source?.close();
    clearTimeout(timer);
  }

  // Not left to EventSource, which would use its ticket again, and gives up on an error status.
  function connectLater() {
    disconnect();
    timer = setTimeout(connect, reconnectMs());
    // An ordinary request finds out whether the session or the server has gone.
    onChange();
  }

  function hear() {
    clearTimeout(timer);
    onChange();
  }

  async function connect() {
    disconnect();
    const mine = turn;
    const url = await api.streamUrl().catch(() => null);
    if (mine !== turn) return;
    if (!url) return connectLater();
    source = new EventSource(url);
    timer = setTimeout(connectLater, CONNECT_MS);
    source.addEventListener("notifications.unread", hear);
    source.addEventListener("notifications.changed", hear);
    source.addEventListener("error", connectLater);
  }

  addEventListener("online", connect, { signal });
  signal.addEventListener("abort", disconnect);
  connect();
}
