// The ways that the package reaches a user: a tarball, a later tarball, and a git repository.

import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../harness/index.mjs";

const exec = (cwd, program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8" });

/** Packs `from` into the folder `to`. Building again would rewrite the files that other tests are reading. */
export function pack(from, to) {
  return join(to, exec(from, "npm", "pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", to).trim());
}

/** A release after the one that is installed in `installed`, whose Worker has one more class. */
export function laterRelease(installed, dir, version) {
  cpSync(installed, dir, { recursive: true });
  const manifest = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
  writeFileSync(join(dir, "package.json"), JSON.stringify({ ...manifest, version, scripts: {} }));
  appendFileSync(join(dir, "build/index.js"), "\nexport class LaterObject {}\n");
  return pack(dir, dir);
}

/**
 * Commits the checkout's sources to a new repository, and gives its URL.
 *
 * npm builds the package in a clone of that. To spare minutes, `scripts/build` there only copies what it
 * has built here, and so needs no packages. A2A_EDGE_FROM_SCRATCH=1 leaves it as it is.
 */
export function repository(dir) {
  const files = exec(root, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  mkdirSync(dir);
  for (const file of files.filter((file) => file && existsSync(join(root, file)))) {
    cpSync(join(root, file), join(dir, file));
  }
  if (!process.env.A2A_EDGE_FROM_SCRATCH) {
    writeFileSync(join(dir, "scripts/build"), `cp -R "$BUILT" build\n`);
    writeFileSync(join(dir, ".npmrc"), "package-lock-only=true\n");
  }
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  exec(dir, "git", "init", "--quiet", "--initial-branch=main");
  exec(dir, "git", "add", ".");
  exec(dir, "git", ...identity, "commit", "--quiet", "--message=All");
  return { url: `git+file://${dir}`, env: { PATH: process.env.PATH, BUILT: join(root, "build") } };
}
