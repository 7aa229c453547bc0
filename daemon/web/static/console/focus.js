// Keeps the keyboard's place when what had the focus is replaced or removed.

export function focusOn(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * Returns a function that brings the focus back if it has been lost: to the same control, or else to
 * the list that it was in. Not to the next row's button, which a second Enter would press.
 */
export function rememberFocus() {
  const control = document.activeElement;
  const around = [];
  for (let each = control; each; each = each.parentElement) around.push(each);
  const isSame = (other) => (control.dataset.key ? other.dataset.key === control.dataset.key : other.isEqualNode(control));

  return () => {
    const hasFocus = document.activeElement !== document.body && document.activeElement.checkVisibility();
    if (control === document.body || hasFocus) return;
    const nearest = around.find((each) => each.checkVisibility());
    const same = [...nearest.querySelectorAll(control.localName)].find(isSame);
    focusOn(same?.checkVisibility() ? same : nearest);
  };
}

export function keepingFocus(draw) {
  const restore = rememberFocus();
  draw();
  restore();
}
