// Python interpreters for the tests that drive Python clients and servers.

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { root } from "./paths.mjs";

/** The interpreter that has `tests/python/<name>.txt` installed. It is made on first use. */
export function python(name) {
  return execFileSync(join(root, "scripts/lib/python-env"), [name], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  }).trim();
}
