// `a2a-edge token`

import { localSecrets, localToken } from "../credentials.js";
import { findConfig } from "../project.js";

/** @param {{org: string, sub: string, scope: string, config?: string}} options */
export function token({ config, ...caller }) {
  console.log(localToken(caller, localSecrets(findConfig(config)).JWT_SECRET));
}
