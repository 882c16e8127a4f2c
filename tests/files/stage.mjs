// A server of `entry.js`, with a bucket.

import { join } from "node:path";
import { serve } from "../harness/index.mjs";
import { bundle } from "../package/bundle.mjs";

export const DAY_MS = 24 * 3600_000;
const FAR_OFF = 4_000_000_000;

const build = bundle(join(import.meta.dirname, "entry.js"));

export async function stage(context, vars, options) {
  const server = await serve({ build, bucket: true, vars, ...options }, context);
  let skew = 0;
  return {
    server,
    client: (claims) => server.client({ exp: FAR_OFF, ...claims }),
    /** Moves the clock on, and each alarm that is set comes that much sooner. */
    async travel(ms) {
      skew += ms;
      await server.restart({ vars: { SKEW_MS: String(skew) } });
      const body = JSON.stringify(server.storage().map(({ className, id }) => ({ className, id })));
      await fetch(server.url, { method: "POST", headers: { "x-earlier": String(ms) }, body });
    },
  };
}
