// A loopback HTTP server that stands in for an agent, a webhook receiver or an identity provider.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { jsonOrUndefined } from "./json.mjs";

/**
 * Records each request as `{method, url, path, headers, text, json, closed}`, then calls
 * `handler(request, response)` with that record and Node's own response, which the handler ends.
 * `headers` has lower-case keys, and `closed` turns true once the exchange is over or hung up.
 * With no handler, every request gets an empty 200.
 */
export async function listen(handler = (_request, response) => response.end()) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming).catch(() => undefined);
    // The sender died part-way through, as it may in a crash test.
    if (body === undefined) return;
    const request = {
      method: incoming.method,
      url: incoming.url,
      path: incoming.url.split("?")[0],
      headers: incoming.headers,
      text: body,
      json: jsonOrUndefined(body),
      closed: false,
    };
    response.on("close", () => (request.closed = true));
    requests.push(request);
    await handler(request, response);
  });
  // Closing an idle connection races with the Worker's next request on it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  return {
    url: `http://${host}`,
    host,
    requests,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
