// Quiet hours.

import { byId } from "../lib/dom.js";
import { choose, keepDrawn, save } from "./choices.js";
import { me } from "./page.js";
import { setUpTimeForm } from "./time-form.js";
import { putInZone } from "./time-zone.js";

const hours = () => me.quiet_hours ?? me.last_quiet_hours ?? "22:00-07:00";

export function setUpQuietHours() {
  const [on, critical, details] = ["on", "critical", "details"].map((name) => byId(`quiet-${name}`));
  on.addEventListener("change", () => {
    details.hidden = !on.checked;
    if (on.checked) save(() => putInZone({ quiet_hours: hours() }));
    else choose({ quiet_hours: "off" });
  });
  critical.addEventListener("change", () => choose({ critical_breaks_quiet: critical.checked }));
  setUpTimeForm(byId("quiet-times"), {
    saved: () => hours().split("-"),
    write: (values) => putInZone({ quiet_hours: values.join("-") }),
    objection: ([from, until]) => (from === until ? "quiet_same_times" : null),
  });
  keepDrawn(() => {
    on.checked = Boolean(me.quiet_hours);
    details.hidden = !on.checked;
    critical.checked = me.critical_breaks_quiet;
  });
}
