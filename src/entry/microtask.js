/**
 * `scripts/build` puts this in place of the runtime's own, by which the wasm resumes after each wait.
 * That one makes several of the runtime's objects for each call.
 *
 * @param {() => void} work
 */
export function queueMicrotask(work) {
  Promise.resolve().then(work);
}
