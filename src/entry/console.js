// The console's files, which `scripts/build` bundles. They lie here because the wasm is short of room.

import script from "a2a-edge/console/console.js" with { type: "text" };
import styles from "a2a-edge/console/console.css" with { type: "text" };
import icon from "../console/icon.svg" with { type: "text" };
import page from "../console/index.html" with { type: "text" };

const FILES = new Map([
  ["index.html", page],
  ["console.js", script],
  ["console.css", styles],
  ["icon.svg", icon],
]);

/** @param {string} name @returns {string | undefined} */
export const consoleFile = (name) => FILES.get(name);
