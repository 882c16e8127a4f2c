// Where the focus goes when the screen changes, so that it is never left on something that is gone.

import { useLayoutEffect, useRef } from "preact/hooks";
import { operatorScreen } from "../state/live.js";
import { openId, place, route } from "../state/route.js";

/** Focuses the first of these that is on the screen. @param {string[]} selectors */
function focusFirst(...selectors) {
  for (const selector of selectors) {
    const element = document.querySelector(selector);
    if (element instanceof HTMLElement && element.checkVisibility()) return element.focus();
  }
}

const NEW_TASK = "#new-task";
const MESSAGE = "#message";
const TITLE = "#title";
const LIST = '.rows a[tabindex="0"]';

export const focusTitle = () => focusFirst(TITLE);
export const focusMessage = () => focusFirst(MESSAGE);
export const focusMain = () => focusFirst(MESSAGE, TITLE, LIST, NEW_TASK);

let wasWriting = false;
document.addEventListener("focusin", ({ target }) => {
  wasWriting = target instanceof Element && target.closest(".composer") !== null;
});

/** @param {string} leftTask */
function focusNewScreen(leftTask) {
  if (openId.peek()) return wasWriting ? focusFirst(MESSAGE, TITLE) : focusTitle();
  const itsLink = `[data-task="${leftTask}"]`;
  if (operatorScreen.peek()) return focusFirst(itsLink, TITLE);
  if (leftTask && route.peek().view !== "new") return focusFirst(itsLink, LIST, MESSAGE, NEW_TASK);
  return focusMain();
}

export function useFocusOnArrival() {
  const leftTask = useRef("");
  useLayoutEffect(() => {
    const left = leftTask.current;
    leftTask.current = openId.peek();
    // After every part of the new screen has been drawn.
    queueMicrotask(() => focusNewScreen(left));
  }, [place.value]);
}
