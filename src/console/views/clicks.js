// The first click of a double click can put another button under the pointer: Retry where Cancel was.

export function ignoreStrayClicks() {
  /** @type {Element | null} */
  let pressed = null;

  /** @param {MouseEvent} event */
  function screen(event) {
    const button = event.target instanceof Element ? event.target.closest("button") : null;
    if (event.detail <= 1) {
      pressed = button;
    } else if (button && button !== pressed) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  addEventListener("click", screen, { capture: true });
}
