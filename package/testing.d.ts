// The types of `a2a-edge/testing`, which runs in Node.js.

/** Starts the project's Worker as `a2a-edge dev` would, but on a free port and with no stored tasks. */
export function startWorker(options?: WorkerOptions): Promise<TestWorker>;

export interface WorkerOptions {
  /** These replace the variables and local secrets of the same names. */
  vars?: Record<string, unknown>;
  /** The path of a `wrangler.toml`. By default the nearest at or above the working directory. */
  config?: string;
  /** How long `send` and `answer` wait. By default 30. */
  timeoutSeconds?: number;
}

export interface TestWorker {
  /** With no trailing slash. */
  readonly url: string;
  /** The bearer token of the caller `dev`. */
  readonly token: string;
  /** The steps at which it has crashed, oldest first. */
  readonly crashes: readonly string[];
  /** The lines that the Worker has logged, such as what an agent threw. */
  readonly logs: readonly string[];
  /** Starts a task, and gives it once it has ended or waits for its caller. */
  send(agent: string, text: string): Promise<RestTask>;
  /** Answers a task's question, and waits as `send` does. */
  answer(task: { id: string }, text: string): Promise<RestTask>;
  /**
   * Kills the Worker's process and starts it again, once, when this step has done its work and its result is not
   * yet stored. The second step of a name is `name#2`. If the step does not come, the next `send`, `answer` or
   * `stop` throws.
   */
  crashAt(step: string): void;
  /** Ends the Worker, and removes what it has stored. */
  stop(): Promise<void>;
}

/** A task as the REST API gives it, and its `text`. */
export interface RestTask {
  id: string;
  agent: string;
  context_id: string;
  /** One that waits for its caller is `working`. */
  status: "working" | "completed" | "failed" | "cancelled";
  waiting_for?: "input" | "auth";
  /** The text of its answer, or else of its question. */
  text: string;
  messages: RestMessage[];
  result_message?: RestMessage;
  status_message?: string;
  error?: { code: string; message: string };
  attempts?: { count: number; last_error?: unknown };
}

export interface RestMessage {
  role: "user" | "agent";
  parts: { type: string; text?: string; data?: unknown }[];
}
