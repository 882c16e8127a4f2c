// A bad network between the browser and the Worker: a proxy that spoils the requests it is told to.

import { once } from "node:events";
import { createServer, request as forward } from "node:http";

/**
 * `spoil(pattern, fault)` applies to each request whose method and path match, until the function that it
 * gives is called:
 *
 * - `lose`: the Worker takes the request, and the connection breaks before the reply.
 * - `drop`: the connection breaks before the Worker has it.
 * - `hold`: it reaches the Worker only once the fault is mended.
 * - `gateway`: a proxy's own 502 page comes back.
 * - `busy`: a 503 comes back, with `Retry-After: 30`.
 */
export async function startNetwork(t, server) {
  const faults = new Set();
  const replies = new Set();
  const requests = [];
  let swapped = {};

  function pass(incoming, response, isLost) {
    const { method, url } = incoming;
    const headers = { ...incoming.headers, ...swapped };
    const outgoing = forward(server.url + url, { method, headers, agent: false }, (reply) => {
      if (isLost) return response.destroy();
      replies.add(reply);
      reply.on("close", () => replies.delete(reply));
      reply.on("error", () => response.destroy());
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    outgoing.on("error", () => response.destroy());
    response.on("close", () => outgoing.destroy());
    incoming.pipe(outgoing);
  }

  const proxy = createServer(async (incoming, response) => {
    const line = `${incoming.method} ${incoming.url}`;
    requests.push(line);
    const fault = [...faults].find(({ pattern }) => pattern.test(line));
    if (fault?.kind === "drop") return response.destroy();
    if (fault?.kind === "gateway") return response.writeHead(502).end("<h1>Bad gateway</h1>");
    if (fault?.kind === "busy") return response.writeHead(503, { "retry-after": "30" }).end();
    if (fault?.kind === "hold") await fault.mended;
    if (!response.destroyed) pass(incoming, response, fault?.kind === "lose");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${proxy.address().port}`,
    /** How many requests have matched. */
    count: (pattern) => requests.filter((line) => pattern.test(line)).length,
    /** The replies that are open stay open, and carry nothing more. */
    silence: () => replies.forEach((reply) => reply.unpipe()),
    /** The replies that are open break off. */
    cut: () => replies.forEach((reply) => reply.destroy(new Error("cut"))),
    /** The Worker gets this token in place of the page's, until the function that this gives is called. */
    swapToken(token) {
      swapped = { authorization: `Bearer ${token}` };
      return () => (swapped = {});
    },
    spoil(pattern, kind) {
      const { promise: mended, resolve } = Promise.withResolvers();
      const fault = { pattern, kind, mended };
      faults.add(fault);
      return () => {
        faults.delete(fault);
        resolve();
      };
    },
  };
}

export const SENDS = /message:send/;
export const STREAMS = /:subscribe/;
export const READS = /^GET \/a2a\/tasks/;
