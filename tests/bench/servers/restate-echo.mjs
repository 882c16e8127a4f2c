// An echo handler on Restate's TypeScript SDK, for Restate's server to call. Argument: the port.

import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";

const agent = service({ name: "Agent", handlers: { echo: async (_context, message) => message } });

createServer(createEndpointHandler({ services: [agent] })).listen(Number(process.argv[2]), "127.0.0.1");
