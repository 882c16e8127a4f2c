// A proxy that passes requests on, and loses some of the replies. In the others, its address stands for the server's.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { text as readText } from "node:stream/consumers";

/** `loses(request, { status, headers, text }, sentAt)` is asked once the server has acted. */
export async function startLossyProxy(target, loses) {
  let unreached = 0;
  const proxy = createServer(async (incoming, response) => {
    const sentAt = performance.now();
    const passed = request(target + incoming.url, { method: incoming.method, headers: incoming.headers, agent: false });
    passed.on("error", () => unreached++);
    response.on("close", () => passed.destroy());
    try {
      const [reply] = await once(incoming.pipe(passed), "response");
      const { statusCode: status, headers } = reply;
      const text = (await readText(reply)).replaceAll(target, url);
      if (loses(incoming, { status, headers, text }, sentAt)) return response.destroy();
      delete headers["content-length"];
      response.writeHead(status, headers).end(text);
    } catch {
      response.destroy();
    }
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${proxy.address().port}`;
  return { url, unreached: () => unreached, close: () => (proxy.close(), proxy.closeAllConnections()) };
}
