// A channel's attempts in each of the last minutes, as stacked bars.

import { h, svg } from "../lib/dom.js";
import { number } from "./parts.js";

const HEIGHT = 100;
const sum = (counts) => counts.reduce((total, count) => total + count, 0);

export function plot(sent, failed) {
  const peak = Math.max(...sent.map((count, minute) => count + failed[minute]));
  // One failure among thousands of deliveries must still show.
  const heightOf = (count) => count && Math.max(4, (count / peak) * (HEIGHT - 4));

  const bars = sent.map((count, minute) => {
    const [low, high] = [heightOf(count), heightOf(failed[minute])];
    const bar = (kind, bottom, height) => height > 0 &&
      svg("rect", { class: kind, x: minute + 0.12, width: 0.76, y: bottom - height, height });
    const age = sent.length - 1 - minute;
    const when = age ? `${age} min ago` : "This minute";
    return low + high > 0 && svg("g", {},
      svg("title", {}, `${when}: ${number(count)} sent, ${number(failed[minute])} failed`),
      bar("sent", HEIGHT, low), bar("failed", HEIGHT - low, high));
  });

  const [allSent, allFailed] = [`${number(sum(sent))} sent`, `${number(sum(failed))} failed`];
  return h("figure", { class: "plot" },
    svg("svg", {
      viewBox: `0 0 ${sent.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img",
      "aria-label": `In the last hour: ${allSent}, ${allFailed}`,
    }, bars),
    h("figcaption", {},
      h("span", {}, peak ? `Last hour, peak ${number(peak)}/min` : "Nothing in the last hour"),
      h("span", { class: "key sent" }, allSent),
      h("span", { class: "key failed" }, allFailed)));
}
