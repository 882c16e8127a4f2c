// What a function may give `context.upload`.

/**
 * The body as a `Response` that declares its type, and its length if that is known.
 *
 * @param {import("./types.js").UploadBody} body
 * @param {import("./types.js").UploadOptions} [options]
 */
export function describeUpload(body, { name, mediaType } = {}) {
  if (typeof body === "string") body = new Blob([body], { type: "text/plain; charset=utf-8" });
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) body = new Blob([/** @type {ArrayBuffer} */ (body)]);
  /** @type {Record<string, string | null | undefined>} */
  let declared = {};
  if (body instanceof Blob) {
    declared = { "content-type": body.type, "content-length": String(body.size) };
    if (body instanceof File) name ??= body.name;
  } else if (body instanceof Response) {
    if (!body.ok) throw new Error(`\`upload\` was given a Response of the status ${body.status}, which is no file.`);
    declared["content-type"] = body.headers.get("content-type");
    // `fetch` has undone any compression.
    if (!body.headers.has("content-encoding")) declared["content-length"] = body.headers.get("content-length");
    body = body.body ?? new Blob([]);
  } else if (!(body instanceof ReadableStream)) {
    throw new TypeError("`upload` takes a string, bytes, a Blob, a ReadableStream or a Response.");
  }
  if (mediaType) declared["content-type"] = mediaType;
  const headers = new Headers();
  for (const [header, value] of Object.entries(declared)) if (value) headers.set(header, value);
  return { name: name?.toWellFormed(), response: new Response(body, { headers }) };
}
