// The one script that an application includes, as a classic script or as a module.

(async () => {
  const base = document.currentScript ? new URL(".", document.currentScript.src).href : "./";
  for (let failures = 0; ; failures += 1) {
    // A browser remembers a module that failed to load, so each new attempt has addresses of its own.
    const folder = failures ? `static/retry-${Date.now()}` : "static";
    try {
      return await import(`${base}${folder}/widget/element.js`);
    } catch (error) {
      if (!failures) console.error(`tidings-inbox cannot load. Is the daemon up, and ${location.origin} in web.allow_origins?`, error);
      await new Promise((done) => setTimeout(done, Math.min(1000 * 2 ** failures, 15_000)));
    }
  }
})();
