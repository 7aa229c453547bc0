// The one script that an application includes, as a classic script or as a module.

import(
  document.currentScript
    ? new URL("static/widget/element.js", document.currentScript.src).href
    : "./static/widget/element.js",
).catch((error) => {
  console.error(`tidings-inbox cannot load. Is ${location.origin} in web.allow_origins?`, error);
});
