// The console: picks the view that the address names, and keeps it fresh.
//
// A view is `async ({ status, id, query }) => draw`: it fetches, and is drawn if still wanted.

import { byId } from "../lib/dom.js";
import { dead } from "./dead.js";
import { event } from "./event.js";
import { fillSearch, history } from "./history.js";
import { overview } from "./overview.js";
import { action, api, number } from "./parts.js";

const VIEWS = { overview, history, event, dead };
const REFRESH_MS = 2000;

let timer;
let turn = 0;

function currentRoute() {
  const [path, search] = location.hash.split("?");
  const [, name, id] = path.split("/");
  return { name: Object.hasOwn(VIEWS, name) ? name : "overview", id, query: new URLSearchParams(search) };
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const { name, id, query } = currentRoute();
  const started = performance.now();
  try {
    const status = await api.get("v1/status");
    const draw = await VIEWS[name]({ status, id, query });
    if (mine !== turn) return;
    draw();
    showFrame(name, status);
  } catch (error) {
    if (mine !== turn) return;
    Object.assign(byId("offline"), { hidden: false, textContent: `Not up to date: ${error.message}.` });
  }
  // A search through a long history is asked for less often, so that looking costs the daemon little.
  const pause = Math.max(REFRESH_MS, 10 * (performance.now() - started));
  timer = setTimeout(() => document.hidden || refresh(), Math.min(pause, 60_000));
}

function showFrame(name, status) {
  byId("offline").hidden = true;
  for (const each of Object.keys(VIEWS)) byId(each).hidden = each !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view.split(" ").includes(name) ? "page" : null;
  }
  byId("badge").textContent = number(status.dead_letters);
  byId("badge").hidden = !status.dead_letters;
}

function onNavigate() {
  fillSearch(currentRoute().query);
  scrollTo(0, 0);
  refresh();
}

byId("sign-out").addEventListener("click", action(async () => {
  await api.post("admin/logout");
  location.reload();
}));
addEventListener("hashchange", onNavigate);
addEventListener("stale", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
onNavigate();
