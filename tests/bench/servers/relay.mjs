// Runs in workerd: the least that a streamed answer can cost, which is to pass it on unread.

export default {
  fetch: (request, env) => fetch(env.MODEL_URL + new URL(request.url).pathname, request),
};
