// Building elements. Strings always become text, never markup.

export const byId = (id) => document.getElementById(id);

/** `h("a", { href, onclick }, "text")`. Attributes and children that are false or null are left out. */
export function h(tag, attributes, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return populate(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function bellIcon() {
  const outline = "M6 10a6 6 0 0 1 12 0v4l2 3H4l2-3zM10 20a2.3 2.3 0 0 0 4 0";
  return svg("svg", { viewBox: "0 0 24 24", class: "bell", "aria-hidden": "true" },
    svg("path", { d: outline }));
}

/**
 * Gives `parent` these children, but leaves alone those that look the same already, so that a live
 * page keeps its selection and focus. A control with a `data-key` keeps the focus even if replaced.
 */
export function show(parent, ...children) {
  const focused = parent.getRootNode().activeElement;
  const key = focused?.dataset?.key;
  const wanted = children.flat(Infinity).filter(isPresent);
  const old = [...parent.children];
  const kept = wanted.map((child) => {
    const index = old.findIndex((each) => each.isEqualNode(child));
    return index < 0 ? child : old.splice(index, 1)[0];
  });
  for (const child of old) child.remove();
  kept.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (!key || parent.getRootNode().activeElement === focused) return;
  parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Returns the URL, or null if it would run code. The daemon checks too, but a host page may have no CSP. */
export function safeUrl(url) {
  if (!url || !URL.canParse(url)) return null;
  return /^(javascript|vbscript|data|blob|file):$/.test(new URL(url).protocol) ? null : url;
}

export function formatSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  const size = bytes / 1000 ** power;
  return `${size.toFixed(power && size < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}
