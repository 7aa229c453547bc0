// Line drawings for buttons. A style sheet gives the class `icon` its stroke.

import { svg } from "./dom.js";

const BOX = "M3.5 5h17v4h-17zM5 9v10h14V9";
const OUTLINES = {
  archive: `${BOX}M10 13h4`,
  unarchive: `${BOX}M12 16.5V12M9.75 14 12 11.75 14.25 14`,
  close: "M7 7l10 10M17 7 7 17",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0zM15.5 15.5 20 20",
};

export function icon(name) {
  return svg("svg", { viewBox: "0 0 24 24", class: "icon", "aria-hidden": "true" },
    svg("path", { d: OUTLINES[name] }));
}
