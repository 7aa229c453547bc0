// A home-screen app has no address bar and cookies of its own, so its sign-in link is pasted.

import { root } from "../lib/api.js";
import { byId } from "../lib/dom.js";

byId("paste").addEventListener("submit", (event) => {
  event.preventDefault();
  // Only the token is taken: whatever was pasted, we stay on this site.
  const token = byId("link").value.trim().split("/").pop();
  location.assign(new URL(`app/login/${token}`, root));
});
