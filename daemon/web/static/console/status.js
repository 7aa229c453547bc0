// Asks for the daemon's status apart from any view, and warns when what is on show is out of date.

import { byId, h, show } from "../lib/dom.js";
import { api } from "./client.js";
import { number, time } from "./format.js";
import { drawHealth, drawUnknownHealth } from "./health.js";
import { drawInstallation } from "./installation.js";
import { poll } from "./polling.js";

// The request itself waits longer, so that a daemon that is only slow is still shown.
const PATIENCE_MS = 3000;

let answeredAt, silence, statusTrouble, viewTrouble;

export const refreshStatus = poll(async () => {
  silence ??= setTimeout(() => setStatusTrouble("the daemon does not answer"), PATIENCE_MS);
  const status = await api.get("v1/status");
  return () => {
    answeredAt = new Date().toISOString();
    drawHealth(status);
    drawInstallation(status);
    byId("badge").textContent = number(status.dead_letters);
    byId("badge").hidden = !status.dead_letters;
  };
}, {
  onEnd(error) {
    clearTimeout(silence);
    silence = null;
    setStatusTrouble(error && causeOf(error));
  },
});

export function reportViewError(error) {
  viewTrouble = error && causeOf(error);
  drawWarning();
}

const causeOf = (error) => (error.status === 0 ? "the daemon does not answer" : error.message);

function setStatusTrouble(trouble) {
  statusTrouble = trouble;
  if (trouble) drawUnknownHealth();
  document.body.classList.toggle("stale", Boolean(trouble));
  drawWarning();
}

function drawWarning() {
  const trouble = statusTrouble || viewTrouble;
  show(byId("offline"), Boolean(trouble) && h("p", {}, h("b", {}, "Not up to date: "), `${trouble}.`,
    statusTrouble && answeredAt && [" Its last answer was at ", time(answeredAt), "."]));
}
