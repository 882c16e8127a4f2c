// Runs a project's Worker on wrangler, behind an entry file that reports each step. Only this writes that file,
// so no deploy has it.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unstable_DevEnv as DevEnv, unstable_readConfig as readConfig } from "wrangler";

/** See src/entry/hooks.js. A step that is held waits for the end of its process. @param {string} main */
const entryFor = (main) => `
import { env } from "cloudflare:workers";
export { default } from ${JSON.stringify(main)};
export * from ${JSON.stringify(main)};

globalThis[Symbol.for("a2a-edge")].beforeStepIsStored = async (name) => {
  const request = { method: "POST", body: name };
  const isHeld = await env.A2A_EDGE_TEST.fetch("http://test/", request).then((reply) => reply.json(), () => true);
  if (isHeld) await new Promise(() => {});
};
`;

/**
 * @param {object} options
 * @param {string} options.config
 * @param {Record<string, unknown>} options.vars
 * @param {(step: string) => boolean} options.holdsStep Is asked when a step has done its work.
 * @param {(line: string) => void} options.onLog
 */
export async function startRuntime({ config, vars, holdsStep, onLog }) {
  const { main } = readConfig({ config });
  if (!main) throw new Error(`${config} names no entry file as \`main\`.`);
  const dir = mkdtempSync(join(tmpdir(), "a2a-edge-test-"));
  const entrypoint = join(dir, "entry.js");
  writeFileSync(entrypoint, entryFor(main));

  /** @type {Record<string, any>} */
  const bindings = {};
  for (const [name, value] of Object.entries(vars)) {
    bindings[name] = typeof value === "string" ? { type: "secret_text", value } : { type: "json", value };
  }
  bindings.A2A_EDGE_TEST = {
    type: "fetcher",
    fetcher: async (/** @type {Request} */ request) => Response.json(holdsStep(await request.text())),
  };

  const dev = /** @type {const} */ ({
    server: { hostname: "127.0.0.1", port: 0 },
    persist: join(dir, "state"),
    remote: false,
    inspector: false,
    watch: false,
    logLevel: "error",
    structuredLogsHandler: (/** @type {{message: string}} */ { message }) => onLog(message),
  });
  // Otherwise each load may ask Cloudflare for a sample of `request.cf`.
  process.env.CLOUDFLARE_CF_FETCH_ENABLED ??= "false";

  const wrangler = new DevEnv();
  let loading = Promise.withResolvers();
  wrangler.on("reloadComplete", () => loading.resolve(undefined));
  for (const failure of ["error", "buildFailed"]) wrangler.on(failure, (event) => loading.reject(event.cause ?? event));

  /** Each load kills the Worker's process, if there is one. wrangler's proxy keeps the port. */
  function load() {
    loading = Promise.withResolvers();
    return Promise.all([loading.promise, wrangler.config.set({ config, entrypoint, bindings, dev }, true)]);
  }

  async function stop() {
    await wrangler.teardown();
    rmSync(dir, { recursive: true, force: true });
  }

  try {
    await load();
    const { url } = await wrangler.proxy.ready.promise;
    return { url: url.origin, restart: load, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
