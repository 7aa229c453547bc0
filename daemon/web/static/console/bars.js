// Draws counts over time as stacked bars.

import { svg } from "../lib/dom.js";
import { sum } from "./format.js";

const HEIGHT = 100;
// One failure among thousands of deliveries must still show.
const LOWEST = 4;

export const peakOf = (slots, kinds) => Math.max(0, ...slots.map((slot) => sum(kinds.map((kind) => slot[kind]))));

/** Each slot has a count for each of `kinds`, and a `title`. `label` says the whole in words. */
export function bars(slots, kinds, label) {
  const peak = peakOf(slots, kinds);
  const column = (slot, index) => {
    let y = HEIGHT;
    const parts = kinds.filter((kind) => slot[kind]).map((kind) => {
      const height = Math.max(LOWEST, (slot[kind] / peak) * (HEIGHT - LOWEST));
      y -= height;
      return svg("rect", { class: kind, x: index + 0.12, width: 0.76, y, height });
    });
    return parts.length > 0 && svg("g", {}, svg("title", {}, slot.title), parts);
  };
  return svg("svg", {
    class: "bars", viewBox: `0 0 ${slots.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label,
  }, slots.map(column));
}
