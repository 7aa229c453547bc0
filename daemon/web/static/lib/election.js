// Chooses one leader among the visible tabs and widgets of an origin, and passes its news around.
//
// Not by Web Locks, which plain HTTP lacks: that is just where a browser runs out of connections.

const OBJECTION_MS = 100;
const HEARTBEAT_MS = 3000;
const SILENCE_MS = 8000;

/**
 * Takes part until `signal` is aborted. `lead(tellOthers, term)` is called on winning, and the
 * signal `term` is aborted on stepping down. `onNews` is called when the leader tells the others.
 */
export function takeTurns(name, { lead, onNews }, signal) {
  const channel = new BroadcastChannel(name);
  let term, rank, timer;

  function stepDown() {
    term?.abort();
    term = null;
    clearTimeout(timer);
  }

  // The earliest claim wins, so a newcomer leaves the leader alone.
  function claim() {
    if (term || document.hidden) return;
    stepDown();
    term = new AbortController();
    rank = Date.now() + Math.random();
    channel.postMessage({ rank });
    timer = setTimeout(() => {
      lead(() => channel.postMessage({ news: true }), term.signal);
      beat();
    }, OBJECTION_MS);
  }

  function beat() {
    channel.postMessage({ rank });
    timer = setTimeout(beat, HEARTBEAT_MS);
  }

  function resign() {
    if (term) channel.postMessage({ vacant: true });
    stepDown();
  }

  channel.addEventListener("message", ({ data }) => {
    if (data.news) return onNews();
    if (data.vacant) return claim();
    if (term && rank < data.rank) return channel.postMessage({ rank });
    stepDown();
    timer = setTimeout(claim, SILENCE_MS);
  });
  // A hidden tab's timers are slowed down too much for it to lead.
  document.addEventListener("visibilitychange", () => (document.hidden ? resign() : claim()), { signal });
  addEventListener("pagehide", resign, { signal });
  signal.addEventListener("abort", () => {
    resign();
    channel.close();
  });
  claim();
}
