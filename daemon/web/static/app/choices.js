// Saves the person's own settings, and has the page redrawn from what the daemon then holds.

import { toast } from "../lib/toast.js";
import { api, me, say } from "./page.js";

const drawers = [];
const sources = [{ path: "v1/me", take: (fresh) => Object.assign(me, fresh) }];
let queue = Promise.resolve();
let unsaved = 0;
let turn = 0;

/** Calls `draw` now, and again whenever `me` may have changed or a save has failed. */
export function keepDrawn(draw) {
  drawers.push(draw);
  draw();
}

/** Has `refresh` read this path too, and hand the answer to `take`. */
export const keepFresh = (path, take) => sources.push({ path, take });

export function redraw() {
  // Until the last save is answered, the controls are ahead of `me`.
  if (!unsaved) for (const draw of drawers) draw();
}

/** Runs `write` after the saves before it, says how it went, and returns whether it worked. */
export function save(write) {
  unsaved += 1;
  turn += 1;
  queue = queue.then(write).then(() => "saved", failureKey).then((key) => {
    if (!api.signal.aborted) toast(say(key));
    unsaved -= 1;
    turn += 1;
    redraw();
    return key === "saved";
  });
  return queue;
}

/** Writes these fields of `me`. For use within `save`. */
export async function put(choices) {
  Object.assign(me, await api.put("v1/me", choices));
}

export const choose = (choices) => save(() => put(choices));

/** Reads the settings again. An answer that a save or a later reading has overtaken is dropped. */
export async function refresh() {
  const mine = ++turn;
  const answers = await Promise.all(sources.map(({ path }) => api.get(path)));
  if (mine !== turn) return;
  answers.forEach((answer, index) => sources[index].take(answer));
  redraw();
}

// The daemon's own account of a refusal is in English, and names fields of the API.
const failureKey = (error) => (error.status === 0 ? "not_saved_offline" : "not_saved");
