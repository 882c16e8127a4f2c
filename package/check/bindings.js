// What the Worker cannot see for itself until it is too late: Cloudflare's limits, and how its objects are bound.

import { valueOf } from "./upload.js";

/** @import { Finding, Upload } from "./upload.js" */

const MAX_VARIABLE_BYTES = 5 * 1024;

/** A release that adds a class must not stop older projects from deploying, so it says what they go without. */
const OBJECTS = [
  { binding: "TASKS", className: "TaskObject" },
  { binding: "INDEX", className: "IndexObject" },
  { binding: "QUEUES", className: "QueueObject", onlyFor: "max_concurrency and runners" },
  { binding: "DIRECTORY", className: "DirectoryObject", onlyFor: "/admin" },
];

/** @param {Upload} upload */
export function judgeBindings(upload) {
  /** @type {Finding[]} */
  const problems = [];
  /** @type {Finding[]} */
  const notes = [];

  for (const { binding, className, onlyFor } of OBJECTS) {
    const bound = upload.bindings.find(({ name }) => name === binding);
    const needed = `a Durable Object binding of the class ${className}`;
    if (!bound && onlyFor) {
      notes.push({ field: binding, message: `is not bound. For ${onlyFor}, add ${needed}` });
    } else if (bound?.type !== "durable_object_namespace" || bound.class_name !== className) {
      problems.push({ field: binding, message: `must be ${needed}` });
    } else if (!bound.script_name && lacksStorage(upload, className)) {
      const message = 'must have type = "durable-object" and storage = "sqlite"';
      problems.push({ field: `exports.${className}`, message });
    }
  }

  const files = upload.bindings.find(({ name }) => name === "FILES");
  if (files?.type !== "r2_bucket") {
    const lack = files ? "is no R2 bucket" : "is not bound";
    notes.push({ field: "FILES", message: `${lack}. For /a2a/files, add it to r2_buckets` });
  }

  for (const binding of upload.bindings) {
    if (binding.type === "inherit") {
      const message = "was not judged. wrangler refuses the deploy unless it is uploaded, or Cloudflare has it";
      notes.push({ field: binding.name, message });
    }
    const value = valueOf(binding) ?? "";
    const bytes = Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value));
    if (bytes > MAX_VARIABLE_BYTES) {
      const message = `is ${bytes} bytes, and Cloudflare takes at most 5 KB in a variable or a secret`;
      problems.push({ field: binding.name, message });
    }
  }
  return { problems, notes };
}

/**
 * A configuration with no such `exports` at all uses `migrations`, which a dry run leaves out.
 *
 * @param {Upload} upload
 * @param {string} className
 */
function lacksStorage({ exports = {} }, className) {
  const declaresObjects = Object.values(exports).some(({ type }) => type === "durable-object");
  return declaresObjects && exports[className]?.storage !== "sqlite";
}
