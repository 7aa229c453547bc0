// What a host page does for the widget: it renews the token, and gets over an outage of the daemon.

const RETRY_MS = 5000;
const inbox = document.querySelector("tidings-inbox");
const pause = () => new Promise((done) => setTimeout(done, RETRY_MS));

async function renewToken() {
  const response = await fetch("token", { method: "POST" }).catch(() => null);
  if (response?.ok) inbox.setAttribute("token", (await response.json()).token);
  // A 401 would say that the person has left the shop too. The widget then says "signed out".
  else if (response?.status !== 401) pause().then(renewToken);
}

// A browser that has never had widget.js cannot get it while the daemon is down.
async function loadWidgetLater() {
  const { src } = document.getElementById("widget-script");
  for (let attempt = 1; ; attempt += 1) {
    await pause();
    if (customElements.get("tidings-inbox")) return;
    if (await import(`${src}?attempt=${attempt}`).catch(() => null)) return;
  }
}

inbox.addEventListener("tidings-expired", renewToken);
if (!inbox.getAttribute("token")) renewToken();
loadWidgetLater();
