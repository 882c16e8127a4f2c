// What the black-box tests share: the built Worker on bare workerd, a client for it, and ways to wait.

export { Client } from "./client.mjs";
export { listen } from "./listen.mjs";
export { root } from "./paths.mjs";
export { python } from "./python.mjs";
export { freePort, startServer } from "./server.mjs";
export { until } from "./until.mjs";
