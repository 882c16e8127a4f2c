// Runs in workerd: the least that a poll can cost, which is to return fixed bytes.

const options = { headers: { "content-type": "application/json" } };

export default {
  fetch: (_request, env) => new Response(env.BODY, options),
};
