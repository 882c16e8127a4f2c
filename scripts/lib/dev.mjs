// The body of scripts/dev: runs `wrangler dev`, and says how to use the server once it is up.

import { fork } from "node:child_process";
import { resolve } from "node:path";
import { LOCAL_CALLER, localSecrets, localToken } from "./credentials.mjs";

const WRANGLER = resolve(import.meta.dirname, "../../node_modules/wrangler/bin/wrangler.js");
const FIRST_TASK = { skill: "echo", messages: [{ role: "user", parts: [{ type: "text", text: "Hello" }] }] };

/**
 * @param {string} url
 * @param {string | undefined} apiKey
 */
function announce(url, apiKey) {
  const curl = [
    `curl ${url}/a2a/tasks`,
    `-H 'Authorization: Bearer ${localToken(LOCAL_CALLER)}'`,
    `-H 'Content-Type: application/json' -H 'Prefer: wait=10'`,
    `-d '${JSON.stringify(FIRST_TASK)}'`,
  ];
  console.log(`
a2a-edge is ready. Send it a task:

${curl.join(" ")}

Console: ${url}/console
${apiKey ? `API key: ${apiKey}\n` : ""}More tokens: scripts/token
`);
}

const { LOCAL_API_KEY } = localSecrets();
const wrangler = fork(WRANGLER, ["dev", ...process.argv.slice(2)]);

// wrangler reports its address, so what is printed is right whatever flag or setting chose it.
wrangler.on("message", (message) => {
  const { event, ip, port } = JSON.parse(String(message));
  if (event !== "DEV_SERVER_READY") return;
  const host = ["0.0.0.0", "[::]"].includes(ip) ? "localhost" : ip;
  announce(`http://${host}:${port}`, LOCAL_API_KEY);
});
wrangler.on("exit", (code) => process.exit(code ?? 1));
process.on("SIGINT", () => wrangler.kill());
process.on("SIGTERM", () => wrangler.kill());
