// Handlers on Restate's TypeScript SDK, for Restate's server to call. Argument: the port.

import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";
import { takeSteps } from "./take-steps.mjs";

const handlers = {
  echo: async (_context, message) => message,
  steps: (context, job) => takeSteps((name, work) => context.run(name, work), job),
};
const agent = service({ name: "Agent", handlers });

createServer(createEndpointHandler({ services: [agent] })).listen(Number(process.argv[2]), "127.0.0.1");
