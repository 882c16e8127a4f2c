// Where the checkout is, whatever the working directory.

import { resolve } from "node:path";

export const root = resolve(import.meta.dirname, "../..");
