// Runs in workerd: the least that a `POST` poll can cost, which is to read the body and return fixed bytes.

const options = { headers: { "content-type": "application/json" } };

export default {
  async fetch(request, env) {
    await request.text();
    return new Response(env.BODY, options);
  },
};
