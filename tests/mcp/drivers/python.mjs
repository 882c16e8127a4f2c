// The test's end of python_clients.py, whose one process holds all the Python clients.

import { join } from "node:path";
import { after } from "node:test";
import { startBridge } from "../../clients/drivers/bridge.mjs";
import { root } from "../../harness/index.mjs";

/** Gives a function from a client's name to that client. */
export function startPython(server) {
  process.env.PYTHONPATH = join(root, "tests/clients/drivers");
  const bridge = startBridge("mcp", "../../mcp/drivers/python_clients.py", server);
  after(bridge.close);
  return (client) => {
    const operation = (kind) => async (name, args) => {
      const [value] = await Array.fromAsync(bridge.perform(kind, { client, name, arguments: args }));
      return value;
    };
    return {
      errors: bridge.warnings,
      version: operation("version"),
      tools: operation("tools"),
      call: operation("call"),
      startAndCancel: operation("startAndCancel"),
      close() {},
    };
  };
}
