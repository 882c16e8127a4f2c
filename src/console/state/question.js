// The question that the console is asking before it does something that cannot be undone.

import { effect, signal } from "@preact/signals";
import { place } from "./route.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} subject What it would be done to.
 * @property {string} consequence
 * @property {string} verb
 * @property {boolean} [asksForSubject] The subject must be typed out.
 * @property {string} [problem] Why the last try failed.
 * @property {() => unknown} act Bound to that subject when the question is asked.
 */

export const question = signal(/** @type {Question | undefined} */ (undefined));

// It was about the screen that has been left.
effect(() => {
  void place.value;
  question.value = undefined;
});
