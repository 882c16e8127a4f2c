// The cases that every library must pass.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { download, filesOf } from "../files/files.mjs";
import { atOnce, serve, textOf, until } from "../harness/index.mjs";
import { LIBRARIES, NEVER, serveScope, startProcess, startWitness } from "./fleet.mjs";
import { startLossyProxy } from "./lossy.mjs";

const PATIENCE = { timeout: 90_000, interval: 50 };
const resultsOf = (task) => (
  assert.equal(task.status, "completed", JSON.stringify(task.error)),
  task.result_message.parts.at(-1).data.results
);
const answerOf = (task) => (
  assert.equal(task.status, "completed", JSON.stringify(task.error)),
  task.result_message.parts.map(({ text }) => text).join("")
);
const step = (name, more) => ["step", name, more ?? {}];
const writing = (name, text) => step(name, { inside: [["write", text]] });

export function libraryCases(library) {
  async function stage(t, { answer, settings, ...serverOptions } = {}) {
    const server = await serve({ vars: { AGENTS: { work: { kind: "runner", ...settings } } }, ...serverOptions }, t);
    const witness = await startWitness(t, answer);
    const [api, key] = [await server.client({ org: "acme" }), await server.token(serveScope("work"))];
    const operator = await server.client({ scope: "edge:operate" });
    const start = (name = "one", more = {}) =>
      startProcess(
        t,
        LIBRARIES[library](
          JSON.stringify({ url: `${server.url}/`, key, agent: "work", name, witness: witness.url, ...more }),
        ),
      );
    const send = (script, { returns, ...fields } = {}) => api.submit(JSON.stringify({ script, returns }), fields);
    const finished = (id) => api.finished(id, PATIENCE);
    const runners = async () => (await operator.get("/admin/agents")).json.agents[0].runners;
    const isAsking = (name) => until(async () => (await runners()).some((runner) => runner.name === name), PATIENCE);
    return {
      server,
      witness,
      api,
      operator,
      start,
      send,
      finished,
      runners,
      isAsking,
      run: async (...args) => finished(await send(...args)),
    };
  }

  describe(library, { concurrency: 3 }, () => {
    test("steps, a question and a sleep each run once, and the answer has each write once", async (t) => {
      const { witness, api, operator, start, send, finished } = await stage(t);
      start();
      const counted = step("a", {
        inside: [
          ["usage", { pages: 2 }],
          ["progress", "At work"],
        ],
      });
      const script = [
        ["write", "1 "],
        writing("a", "2 "),
        ["ask", "Which?"],
        counted,
        ["sleep", 0.1],
        ["usage", { pages: 1 }],
        writing("b", "3"),
        ["sleep", 0],
      ];
      const id = await send(script);
      assert.equal((await api.waiting(id, PATIENCE)).status_message, "Which?");
      await api.post(`/a2a/tasks/${id}/messages`, { parts: [{ text: "That" }] });
      const task = await finished(id);
      assert.deepEqual([resultsOf(task), task.result_message.parts[0].text], [["a 1", "That", "a 2", "b 1"], "1 2 3"]);
      assert.deepEqual(
        witness.calls.map(({ key }) => key.split(":")[1]),
        ["a", "a%232", "b"],
      );
      const usage = await until(async () => (await operator.get("/admin/usage")).json.usage[0], PATIENCE);
      assert.deepEqual([usage.meters, task.attempts.count], [{ pages: 3 }, 1]);
    });

    test("what a function returns is read as inside the Worker", async (t) => {
      const { start, run } = await stage(t, { answer: ({ step }) => (step === "date" ? "not JSON" : undefined) });
      start();
      assert.equal(answerOf(await run([], { returns: "Hello" })), "Hello");
      assert.equal(
        answerOf(
          await run(
            [
              ["write", "Hel"],
              ["write", "lo"],
            ],
            { returns: null },
          ),
        ),
        "Hello",
      );
      for (const [script, returns, words] of [
        [[], null, /returned nothing/],
        [[], { result: "Hello" }, /has `result`/],
        [[], { state: "rejected", text: "No." }, /^No.$/],
        [[step("date")], "x", /step "date" is not JSON/],
        [[step("outer", { inside: [step("inner")] })], "x", /inside the step "outer"/],
        [[["usage", { "no name": 1 }], step("a")], "x", /a name is up to 64/],
      ]) {
        assert.match((await run(script, { returns })).error.message, words);
      }
    });

    test("a step that throws uses an attempt, and what it wrote is taken back", async (t) => {
      const answer = ({ step }, count) =>
        step === "hopeless" || (step === "flaky" && count === 1) ? "throw" : undefined;
      const { server, witness, start, run } = await stage(t, { answer, settings: { attempts: 2 } });
      start();
      const slowly = step("flaky", {
        inside: [
          ["write", "2"],
          ["block", 0.3],
        ],
      });
      const task = await run([writing("first", "1"), slowly], { returns: null });
      assert.deepEqual([answerOf(task), task.attempts.count, witness.steps()], ["12", 2, ["first", "flaky", "flaky"]]);
      const { error } = await run([step("hopeless")]);
      assert.equal(error.message, `The agent's step "hopeless" threw an exception. (attempt 2 of 2)`);
      assert.match(server.logs(), /A private cause/);
    });

    test("a step in `finally` runs at the end, and not at a wait", async (t) => {
      const { witness, start, run } = await stage(t);
      start();
      resultsOf(await run([["finally", [step("lock"), ["sleep", 0.1], step("use")], [step("unlock")]]]));
      assert.deepEqual(witness.steps(), ["lock", "use", "unlock"]);
    });

    if (library !== "Node") {
      test("sys.exit in a branch, or a note that is no text, ends only its own job", async (t) => {
        const { start, run } = await stage(t, { settings: { attempts: 1 } });
        start();
        const exiting = [["side by side", [[step("a", { inside: [["exit"]] })]]]];
        assert.match((await run(exiting)).error.message, /threw an exception/);
        assert.match((await run([["progress", 1]])).error.message, /takes a string/);
        assert.equal(answerOf(await run([], { returns: "Well" })), "Well");
      });
    }

    test("steps side by side keep their own results on a later call", async (t) => {
      const { promise: isLate, resolve } = Promise.withResolvers();
      const answer = ({ step, branch }) =>
        step === "slow" ? isLate.then(() => branch) : (step === "last" && resolve(), branch);
      const { start, run } = await stage(t, { answer });
      start();
      const branches = (shared) => [
        [step("slow", { tells: { branch: 1 } }), step(shared[0], { tells: { branch: 1 } })],
        [
          step("quick", { tells: { branch: 2 } }),
          step(shared[1], { tells: { branch: 2 } }),
          step("last", { tells: { branch: 2 } }),
        ],
      ];
      const outcome = (shared) =>
        run([
          ["side by side", branches(shared)],
          ["sleep", 0],
        ]);
      const expected = [
        [
          [1, 1],
          [2, 2, 2],
        ],
      ];
      const shared = await outcome(["next", "next"]);
      if (library === "plain Python") assert.match(shared.error.message, /name of its own/);
      else assert.deepEqual(resultsOf(shared), expected);
      assert.deepEqual(resultsOf(await outcome(["one", "two"])), expected);
    });

    test("it has files, the conversation and the headers", async (t) => {
      const { api, start, run, finished } = await stage(t, { bucket: true });
      start();
      const files = filesOf(await run([["upload", "a,b"]], { returns: "files" }));
      assert.deepEqual((await Promise.all(files.map(download))).map(String), ["a,b", "a,ba,b"]);
      assert.deepEqual(
        files.map(({ filename, mediaType }) => [filename, mediaType]),
        Array(2).fill(["é.txt", "text/csv"]),
      );

      await run([], { returns: "First", context_id: "talk" });
      const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
      const parts = [{ text: JSON.stringify({ script: [["conversation"], ["headers", "traceparent"]] }) }];
      const sent = await api.post(
        "/a2a/tasks",
        { context_id: "talk", messages: [{ role: "user", parts }] },
        { headers: { traceparent } },
      );
      assert.deepEqual(resultsOf(await finished(sent.json.id)), [
        [{ question: '{"script":[],"returns":"First"}', answer: "First" }],
        traceparent,
      ]);
    });

    test("text is streamed while it works, in batches", async (t) => {
      const { promise: hasSeen, resolve } = Promise.withResolvers();
      const { api, start, send, finished } = await stage(t, { answer: () => hasSeen });
      start();
      const words = Array.from({ length: 2000 }, (_, place) => `${place} `);
      const id = await send(
        [...words.map((word) => ["write", word]), ["progress", "Half"], ["tell", "wait"], ["write", "end"]],
        { returns: null },
      );
      await until(async () => {
        const { artifacts, status } = await api.a2a("work").get(id);
        return artifacts && textOf(artifacts[0]) === words.join("") && textOf(status.message) === "Half";
      }, PATIENCE);
      resolve();
      assert.equal(answerOf(await finished(id)), `${words.join("")}end`);
      const events = Number(/\.(\d+)"$/.exec((await api.get(`/a2a/tasks/${id}`)).headers.get("etag"))[1]);
      assert.ok(events < 100, `${events} events`);
    });

    test("it beats while the function blocks", async (t) => {
      const { start, run } = await stage(t, { settings: { heartbeat_seconds: 3, attempts: 1 } });
      start();
      assert.deepEqual(resultsOf(await run([step("a"), ["block", 7], step("b")])), ["a 1", "b 1"]);
    });

    test("a cancel reaches the function, and its slot is free only once that has stopped", async (t) => {
      const { promise: isLetGo, resolve } = Promise.withResolvers();
      const { witness, api, start, send, finished } = await stage(t, {
        answer: ({ step }) => step === "signal" && isLetGo,
      });
      start();
      const id = await send([step("long", { inside: [["tell", "begun"], ["until signal"]] }), step("never")]);
      await witness.sees("begun");
      const next = await send([step("next")]);
      await api.post(`/a2a/tasks/${id}/cancel`);
      await witness.sees("signal");
      assert.equal((await api.get(`/a2a/tasks/${next}`)).json.status, "submitted");
      resolve();
      await finished(next);
      assert.ok(!witness.steps().includes("never"));
    });

    test("it works on as many jobs as it has slots", async (t) => {
      const { promise: isLetGo, resolve } = Promise.withResolvers();
      const { witness, api, start, send, finished } = await stage(t, { answer: () => isLetGo });
      const ids = await atOnce(12, () => send([step("held")]));
      start("one", { slots: 3 });
      await witness.sees("held", 3);
      const states = await Promise.all(ids.map(async (id) => (await api.get(`/a2a/tasks/${id}`)).json.status));
      assert.equal(states.filter((state) => state === "working").length, 3);
      resolve();
      for (const id of ids) resultsOf(await finished(id));
      assert.equal(witness.calls.length, 12);
    });

    test("another runner goes on from the last step of one that is killed or frozen, which then does no more", async (t) => {
      const { promise: isThawed, resolve } = Promise.withResolvers();
      const answer = ({ step, runner }) => step === "b" && runner !== "three" && (runner === "one" ? NEVER : isThawed);
      const { witness, start, send, finished } = await stage(t, {
        answer: (call) => answer(call) || undefined,
        settings: { heartbeat_seconds: 3 },
      });
      const id = await send([writing("a", "1"), writing("b", "2"), writing("c", "3")], { returns: null });
      const one = start("one");
      await witness.sees("b");
      one.kill("SIGKILL");
      const two = start("two");
      await witness.sees("b", 2);
      two.kill("SIGSTOP");
      const three = start("three");
      assert.equal(answerOf(await finished(id)), "123");
      three.kill("SIGTERM");
      await three.exited;
      two.kill("SIGCONT");
      resolve();
      await finished(await send([step("after")]));
      assert.deepEqual(
        witness.calls.map(({ runner, step }) => `${runner} ${step}`),
        ["one a", "one b", "two b", "three b", "three c", "two after"],
      );
    });

    test("a job that kills its runners uses its attempts", async (t) => {
      const { start, send, finished } = await stage(t, { settings: { heartbeat_seconds: 1, attempts: 1 } });
      const id = await send([["die"]]);
      for (const name of ["one", "two"]) await start(name).exited;
      assert.match((await finished(id)).error.message, /no heartbeat/);
    });

    test("a result is kept while the server is away, and a lost reply does nothing twice", async (t) => {
      const { promise: isAway, resolve } = Promise.withResolvers();
      const { server, witness, start, send, finished } = await stage(t, {
        answer: ({ step }) => (step === "b" ? isAway : undefined),
      });
      const seen = new Set();
      const isFirstTry = ({ headers }) =>
        headers["idempotency-key"] && !seen.has(headers["idempotency-key"]) && seen.add(headers["idempotency-key"]);
      const proxy = await startLossyProxy(server.url, isFirstTry);
      t.after(proxy.close);
      start("one", { url: proxy.url });
      const id = await send([writing("a", "1"), writing("b", "2")], { returns: null });
      await witness.sees("b");
      await server.kill();
      resolve();
      await until(() => proxy.unreached() > 3);
      await server.start();
      const task = await finished(id);
      assert.deepEqual([answerOf(task), task.attempts.count, witness.steps()], ["12", 1, ["a", "b"]]);
    });

    test("on SIGTERM it finishes its step, hands the rest back, and uses no attempt", async (t) => {
      const gates = { b: Promise.withResolvers(), pay: Promise.withResolvers() };
      const answer = ({ step }, count) => gates[step]?.promise ?? (step === "stuck" && count === 1 ? NEVER : undefined);
      const { witness, api, start, send, finished, runners, isAsking } = await stage(t, {
        answer,
        settings: { attempts: 1 },
      });
      const idle = start("idle");
      await isAsking("idle");
      idle.kill("SIGTERM");
      assert.equal(await idle.exited, 0, idle.output());
      assert.deepEqual(await runners(), []);

      const id = await send([step("a"), step("b"), writing("stuck", "once"), step("pay", { once: true }), step("z")]);
      for (const [name, at, graceSeconds] of [
        ["one", "b", 60],
        ["two", "stuck", 0.2],
        ["three", "pay", 0],
      ]) {
        const runner = start(name, { graceSeconds });
        await witness.sees(at);
        runner.kill("SIGTERM");
        if (gates[at]) {
          await until(() => /stopping/.test(runner.output()));
          gates[at].resolve("kept");
        }
        assert.equal(await runner.exited, 0, runner.output());
        await api.reaches(id, ({ status }) => status === "submitted");
      }
      start("four");
      const task = await finished(id);
      assert.deepEqual(
        [resultsOf(task), task.attempts.count, task.result_message.parts[0].text],
        [["a 1", "kept", "stuck 2", "kept", "z 1"], 1, "once"],
      );
    });

    test("a wrong key, agent or address ends it with the reason", async (t) => {
      const { api, start } = await stage(t);
      for (const [options, words] of [
        [{ key: api.token }, /agents:work:serve/],
        [{ key: "a2a_wrong" }, /HTTP 401/],
        [{ key: "a2a_wrapped\nrest" }, /^(?!.*a2a_wrapped).*no key has/s],
        [{ key: null }, /serve needs `key`/],
        [{ url: "localhost:8787" }, /http or https/],
      ]) {
        const runner = start("one", options);
        assert.equal(await runner.exited, 1);
        assert.match(runner.output(), words);
      }
    });
  });
}
