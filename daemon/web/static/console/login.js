// Signing in with an admin token.

import { Api, root } from "../lib/api.js";
import { byId } from "../lib/dom.js";

byId("login").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await new Api().post("admin/login", { token: byId("token").value });
  } catch (error) {
    byId("refusal").textContent = `Not signed in: ${error.message}.`;
    return;
  }
  const home = new URL("admin/", root);
  if (location.pathname === home.pathname) location.reload();
  else location.replace(home);
});
