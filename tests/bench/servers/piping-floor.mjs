// The least that a Worker can do with a file: it pipes it to or from R2.

export default {
  async fetch(request, { FILES }) {
    const { origin, pathname } = new URL(request.url);
    if (request.method === "GET") return new Response((await FILES.get(pathname.slice(1)))?.body);
    const key = crypto.randomUUID();
    await FILES.put(key, request.body);
    return Response.json({ url: `${origin}/${key}` }, { status: 201 });
  },
};
