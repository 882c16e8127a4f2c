// The body of scripts/api-key.

import { randomBytes } from "node:crypto";
import { LOCAL_CALLER, makeApiKey } from "./credentials.mjs";
import { readOptions } from "./options.mjs";

// With no org a key is its own owner, so two keys share tasks only when told to.
const defaults = { id: `key-${randomBytes(4).toString("hex")}`, org: "", scope: LOCAL_CALLER.scope };
const { key, entry } = makeApiKey(readOptions("scripts/api-key", defaults));

// The key stays off standard output, so that piping the entry somewhere never takes the key along.
console.error(`The key, for its holder. It is stored nowhere:\n${key}\n\nIts entry, for the API_KEYS list:`);
console.log(JSON.stringify(entry));
