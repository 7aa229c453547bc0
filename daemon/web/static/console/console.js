// The console: picks the view that the address names, and keeps it fresh.
//
// A view is `async ({ id, query }) => draw`: it fetches, and is drawn if still wanted.

import { byId } from "../lib/dom.js";
import { action } from "./actions.js";
import { alerts } from "./alerts.js";
import { audit } from "./audit.js";
import { api } from "./client.js";
import { dead } from "./dead.js";
import { event } from "./event.js";
import { focusOn } from "./focus.js";
import { history } from "./history.js";
import { overview } from "./overview.js";
import { people } from "./people.js";
import { person } from "./person.js";
import { poll } from "./polling.js";
import { bindSearch, currentRoute, fillSearch } from "./route.js";
import { refreshStatus, reportViewError } from "./status.js";

const VIEWS = { overview, alerts, history, event, dead, people, person, audit };
const siteTitle = document.title;

let route;
let isNewPage = false;

const refreshView = poll(async () => {
  const section = byId(route.name);
  const draw = await VIEWS[route.name](route);
  return () => {
    draw();
    reveal(section);
  };
}, {
  longestPauseMs: 60_000,
  onEnd(error) {
    reportViewError(error);
    byId(route.name).ariaBusy = null;
    // Without an id the section has nothing of another event or person, and its search can be mended.
    if (error && !route.id) reveal(byId(route.name));
  },
});

function reveal(section) {
  const heading = section.querySelector("h1");
  section.hidden = false;
  document.title = `${heading.textContent} · ${siteTitle}`;
  if (isNewPage) focusOn(heading);
  isNewPage = false;
}

function navigate() {
  const earlier = route;
  route = currentRoute();
  if (!Object.hasOwn(VIEWS, route.name)) route.name = "overview";
  if (route.name !== earlier?.name || route.id !== earlier.id) {
    for (const name of Object.keys(VIEWS)) byId(name).hidden = true;
    isNewPage = Boolean(earlier);
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view.split(" ").includes(route.name) ? "page" : null;
  }
  const section = byId(route.name);
  const form = section.querySelector("form");
  if (form) fillSearch(form, route.query);
  section.ariaBusy = "true";
  scrollTo(0, 0);
  refreshView();
}

byId("sign-out").addEventListener("click", action(async () => {
  await api.post("admin/logout");
  location.reload();
}));
document.querySelectorAll("form.search").forEach(bindSearch);
addEventListener("hashchange", navigate);
navigate();
refreshStatus();
