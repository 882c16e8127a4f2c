// Runs in workerd: an in-memory store behind the Cache API, which bare workerd lacks.
// Like Cloudflare's, it honours max-age and keeps nothing marked private, no-cache or no-store.

const entries = new Map();

/** A `put` arrives as a whole HTTP response in the request's body. */
function parse(message) {
  const split = message.indexOf("\r\n\r\n");
  const [statusLine, ...lines] = message.slice(0, split).split("\r\n");
  const headers = lines.map((line) => /^([^:]+):\s*(.*)$/.exec(line).slice(1));
  return { status: Number(statusLine.split(" ")[1]), headers, text: message.slice(split + 4) };
}

function lifetime(cacheControl) {
  if (/private|no-cache|no-store/.test(cacheControl)) return 0;
  const [, seconds] = /s-maxage=(\d+)/.exec(cacheControl) ?? /max-age=(\d+)/.exec(cacheControl) ?? [];
  // Cloudflare keeps a 200 that names no lifetime for two hours.
  return Number(seconds ?? 7200);
}

function dropExpired() {
  for (const [url, { expires }] of entries) if (expires <= Date.now()) entries.delete(url);
}

export default {
  async fetch(request) {
    dropExpired();
    if (request.method === "PURGE") return new Response(null, { status: entries.delete(request.url) ? 200 : 404 });
    if (request.method === "PUT") {
      const entry = parse(await request.text());
      const seconds = lifetime(new Headers(entry.headers).get("cache-control") ?? "");
      entries.set(request.url, { ...entry, seconds, expires: Date.now() + seconds * 1000 });
      return new Response(null, { status: 204 });
    }
    const entry = entries.get(request.url);
    if (!entry) return new Response(null, { status: 504, headers: { "CF-Cache-Status": "MISS" } });
    return new Response(entry.text, { status: entry.status, headers: [...entry.headers, ["CF-Cache-Status", "HIT"]] });
  },
};

export const contents = {
  fetch() {
    dropExpired();
    return Response.json([...entries].map(([url, { seconds, text }]) => ({ url, seconds, text })));
  },
};
