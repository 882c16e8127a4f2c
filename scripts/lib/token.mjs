// The body of scripts/token.

import { LOCAL_CALLER, localToken } from "./credentials.mjs";
import { readOptions } from "./options.mjs";

console.log(localToken(readOptions("scripts/token", LOCAL_CALLER)));
