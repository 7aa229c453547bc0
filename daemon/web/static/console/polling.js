// Fetches and draws again and again, while the page is in view.

import { keepingFocus } from "./focus.js";

const PAUSE_MS = 2000;
const polls = [];

export const refreshAll = () => polls.forEach((refresh) => refresh());

/**
 * Returns a function that refreshes now. `load` fetches, and returns the function that draws, which
 * is called unless a later refresh has begun. `onEnd` then gets the error, or null.
 */
export function poll(load, { onEnd, longestPauseMs = PAUSE_MS }) {
  let timer;
  let turn = 0;

  async function refresh() {
    clearTimeout(timer);
    const mine = ++turn;
    const started = performance.now();
    let failure = null;
    try {
      const draw = await load();
      if (mine === turn) keepingFocus(draw);
    } catch (error) {
      failure = error;
    }
    if (mine !== turn) return;
    onEnd(failure);
    // A search through a long history is asked for less often, so that looking costs the daemon little.
    const pause = failure?.status === 0 ? 0 : Math.min(10 * (performance.now() - started), longestPauseMs);
    timer = setTimeout(() => document.hidden || refresh(), Math.max(PAUSE_MS, pause));
  }

  polls.push(refresh);
  return refresh;
}

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
