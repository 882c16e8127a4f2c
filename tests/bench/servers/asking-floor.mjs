// Runs in workerd: the least that a poll of a running task can cost, which is to ask its object for a
// word and return fixed bytes.

const options = { headers: { "content-type": "application/json" } };

export class Task {
  fetch() {
    return new Response(null, { headers: { "x-revision": "1" } });
  }
}

export default {
  async fetch(request, env) {
    const reply = await env.TASKS.getByName(request.url).fetch("http://object/");
    return reply.headers.has("x-revision") ? new Response(env.BODY, options) : Response.error();
  },
};
