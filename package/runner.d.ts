// The types of `a2a-edge/runner`.

import type { Context, Turn, Update } from "./types.js";

export type { Context, Turn, Update };

/** The same function as inside the Worker, but that it cannot return a `Response`. `context.env` is `process.env`. */
export type Run = (
  turn: Turn,
  context: Context<Record<string, string | undefined>>,
) => Update | string | void | Promise<Update | string | void>;

export interface Options {
  /** The server's, such as `https://tasks.example.com`. */
  url: string;
  /** An API key, or a token, with the scope `agents:<agent>:serve`. */
  key: string;
  /** The id of an agent whose `kind` is `runner`. */
  agent: string;
  /** How many jobs it works on at once. By default 1. */
  slots?: number;
  /** What the operator sees it as. By default the host's name and the process's id. */
  name?: string;
  /** How long a job may go on after SIGTERM before it is handed back. By default 8. */
  graceSeconds?: number;
  /** Stops it, in place of SIGTERM and SIGINT. */
  signal?: AbortSignal;
}

/**
 * Takes the agent's jobs until it is stopped, and then until each has been finished or handed back. It waits for a server
 * that is away, and rejects if the server refuses the key or the agent.
 */
export function serve(options: Options, run: Run): Promise<void>;
