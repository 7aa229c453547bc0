// A name by which a person can tell this browser from their others.

import { say } from "./page.js";

// In this order, since each browser also claims to be some of those after it.
const BROWSERS = [
  ["Edge", /Edg(e|A|iOS)?\//], ["Opera", /OPR\//], ["Samsung Internet", /SamsungBrowser\//],
  ["Firefox", /Firefox\/|FxiOS\//], ["Chrome", /Chrome\/|CriOS\//], ["Safari", /AppleWebKit\//],
];
const SYSTEMS = [
  ["iPhone", /iPhone/], ["iPad", /iPad/], ["Android", /Android/], ["ChromeOS", /CrOS/],
  ["Windows", /Windows/], ["Mac", /Macintosh/], ["Linux", /Linux/],
];

export function deviceName() {
  const [browser, system] = [BROWSERS, SYSTEMS].map(
    (known) => known.find(([, mark]) => mark.test(navigator.userAgent))?.[0]);
  return browser && system ? say("device_name", { browser, system }) : browser ?? system;
}
