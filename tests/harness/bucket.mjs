// wrangler's own local R2, as services of a workerd configuration.

import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { root } from "./paths.mjs";

const WORKERS = join(root, "node_modules/miniflare/dist/src/workers");
const FILES = ["r2/bucket", "shared/object-entry", "shared/index", "shared/zod"];
const DATE = `compatibilityDate = "2023-07-24"`;

const module = (name, file) => `(name = "${name}", esModule = embed "r2/${file}.worker.js")`;

/** Puts what it needs into `dir`, and gives the Worker's `binding`, with the `services` and `extensions` behind it. workerd needs `--experimental`. */
export function localBucket(dir) {
  mkdirSync(join(dir, "bucket/r2"), { recursive: true });
  for (const file of FILES) cpSync(join(WORKERS, `${file}.worker.js`), join(dir, `r2/${file}.worker.js`));
  return {
    binding: `(name = "FILES", r2Bucket = "r2")`,
    extensions: `(modules = [${module("miniflare:shared", "shared/index")}, ${module("miniflare:zod", "shared/zod")}])`,
    services: [
      `(name = "r2-disk", disk = (path = "bucket", writable = true))`,
      `(name = "r2", worker = (modules = [${module("entry.js", "shared/object-entry")}], ${DATE}, bindings = [
        (name = "MINIFLARE_NAMESPACE", text = "files"),
        (name = "MINIFLARE_OBJECT", durableObjectNamespace = (className = "R2BucketObject", serviceName = "r2-object"))
      ]))`,
      `(name = "r2-object", worker = (
        modules = [${module("bucket.js", "r2/bucket")}], ${DATE}, compatibilityFlags = ["nodejs_compat", "experimental"],
        durableObjectNamespaces = [(className = "R2BucketObject", uniqueKey = "r2", enableSql = true)],
        durableObjectStorage = (localDisk = "r2-disk"),
        bindings = [(name = "MINIFLARE_BLOBS", service = "r2-disk")]
      ))`,
    ],
  };
}
