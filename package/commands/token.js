// `a2a-edge token`

import { localSecrets, localToken } from "../credentials.js";
import { findConfig } from "../project.js";

/** @param {{org: string, sub: string, scope: string, config?: string, env?: string}} options */
export function token({ config, env, ...caller }) {
  console.log(localToken(caller, localSecrets(findConfig(config), env).JWT_SECRET));
}
