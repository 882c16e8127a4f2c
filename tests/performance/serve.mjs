// An instrumented server for one test, since the counts are the whole server's.

import { startPuppet } from "../a2a/support/puppet.mjs";
import { startServer } from "../harness/index.mjs";

/** A2A_EDGE_BUILD names another build's folder, such as one with a fault put in on purpose. */
export async function serve(t, options) {
  const puppet = await startPuppet();
  t.after(() => puppet.close());
  const vars = { AGENTS: puppet.agents };
  const server = await startServer({ vars, instrument: true, build: process.env.A2A_EDGE_BUILD, ...options });
  t.after(() => server.stop());
  return { server, puppet, api: await server.client() };
}
