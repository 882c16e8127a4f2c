// The `a2a` kind finds an upstream from its `url`, wherever its card is and whatever that gets wrong.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { assertFailed, listen, restSend, serve } from "../harness/index.mjs";
import { DIALECTS } from "./mocks/dialects.mjs";
import { Call, reply, serveCalls } from "./mocks/scripted.mjs";

const CARD = "/.well-known/agent-card.json";
const OLD_CARD = "/.well-known/agent.json";
const TOKEN = "upstream-token";

const decoy = await listen((_request, response) => response.writeHead(404).end());
const shelf = await serveCalls(Call, (call) => card("/rpc")(call));
after(() => Promise.all([decoy.close(), shelf.close()]));
const wrongOrigin = decoy.url.replace("127.0.0.1", "localhost");

const v1 = (url, protocolBinding = "JSONRPC") => ({ url, protocolBinding, protocolVersion: "1.0" });

/** Serves a 1.0 card. `{origin}` in it stands for the origin that it is served from. */
function card(url, fields) {
  const text = JSON.stringify({ name: "Ferries", supportedInterfaces: [v1(url)], ...fields });
  return (call) => call.reply(200, text.replaceAll("{origin}", `http://${call.headers.host}`));
}

const oldCard = (url, fields) => card("", { supportedInterfaces: undefined, url, ...fields });
const moved = (status, location) => reply(status, "", { location });

/** Answers a send on any binding, if it has the token. */
function agent(call) {
  if (call.method !== "POST") return call.reply(405);
  if (call.headers.authorization !== `Bearer ${TOKEN}`) return call.reply(401);
  const event = { message: { messageId: "m", role: "ROLE_AGENT", parts: [{ text: "Found" }] } };
  if (!call.body.jsonrpc) return call.reply(200, event);
  const result = DIALECTS[call.headers["a2a-version"]].event(event);
  return call.reply(200, { jsonrpc: "2.0", id: call.body.id, result });
}

const wrongAgent = reply(400, "This is another agent.");
const withCard = (step) => ({ routes: { [CARD]: step, "/rpc": agent } });
const withFields = (fields) => withCard(card("{origin}/rpc", fields));

/** `path` is that of the `url` setting. */
const SITES = {
  "is only at agent.json": { routes: { [OLD_CARD]: oldCard("{origin}/rpc"), "/rpc": agent } },
  "is only at agent.json, below a path": {
    path: "/a/",
    routes: { [`/a${OLD_CARD}`]: oldCard("{origin}/rpc"), "/rpc": agent },
  },
  "is at agent.json, where the other name gives a web page": {
    routes: { [CARD]: reply(200, "<h1>Welcome</h1>"), [OLD_CARD]: card("{origin}/rpc"), "/rpc": agent },
  },
  "is what `url` names": { path: CARD, ...withFields() },
  "is what `url` names, under another name": {
    path: "/card",
    routes: { "/card": card("{origin}/rpc"), "/rpc": agent },
  },
  "is at the root, with the agent below it": { path: "/rpc", ...withFields() },
  "at the root is another agent's": {
    path: "/mine",
    routes: { [CARD]: card("{origin}/other"), "/other": wrongAgent, "/mine": agent },
  },
  "is at `card_url`": { cardUrl: "/meta/x", routes: { "/meta/x": card("{origin}/rpc"), "/rpc": agent } },
  "is at a `card_url` of another origin": { cardUrl: shelf.url, routes: { "/rpc": agent } },
  "has been moved within its origin": {
    routes: { [CARD]: moved(302, "/card"), "/card": card("{origin}/rpc"), "/rpc": agent },
  },

  "has a skill with no id": withFields({ skills: [{ name: "Times" }] }),
  "has skills that are strings": withFields({ skills: ["times", null] }),
  "has capabilities as a list": withFields({ capabilities: ["pushNotifications"] }),
  "has a capability that is no boolean": withFields({ capabilities: { streaming: "no" } }),
  "has other fields of the wrong type": withFields({ name: 7, description: {}, version: 1, securitySchemes: [] }),
  "has an interface that cannot be read": withFields({ supportedInterfaces: ["grpc", {}, v1("{origin}/rpc")] }),
  "has an empty url": { routes: { [CARD]: oldCard("", { protocolVersion: "0.3.0" }), "/": agent } },

  "names localhost and another port": withCard(card(`${wrongOrigin}/rpc`)),
  "names localhost and another port, in 0.3": withCard(oldCard(`${wrongOrigin}/rpc`)),
  "names 127.0.0.1 and another port": withCard(card(`${decoy.url}/rpc`)),
  "names localhost, behind a proxy that strips a prefix": {
    path: "/a",
    routes: { [`/a${CARD}`]: card(wrongOrigin), "/a": agent, "/": wrongAgent },
  },
  "names a relative URL": withCard(card("/rpc")),
  "names a URL that is redirected": { routes: { [CARD]: card("/rpc"), "/rpc": moved(307, "/rpc/"), "/rpc/": agent } },

  "prefers HTTP+JSON": {
    routes: {
      [CARD]: card("", { supportedInterfaces: [v1("/rest", "HTTP+JSON"), v1("/rpc")] }),
      "/rest/message:send": agent,
      "/rpc": wrongAgent,
    },
  },
  "prefers gRPC, and then 0.3": {
    routes: {
      [CARD]: card("", {
        supportedInterfaces: [v1("/grpc", "GRPC"), { ...v1("/old"), protocolVersion: "0.3" }, v1("/rpc")],
      }),
      "/old": agent,
      "/rpc": wrongAgent,
    },
  },
  "has JSON-RPC among its additional interfaces": withCard(
    oldCard("/grpc", { preferredTransport: "GRPC", additionalInterfaces: [{ url: "/rpc", transport: "JSONRPC" }] }),
  ),
};

async function startSite({ path = "", cardUrl, routes }) {
  const site = await serveCalls(Call, (call) => (routes[call.url] ?? reply(404))(call));
  after(site.close);
  const card_url = cardUrl && new URL(cardUrl, site.url).href;
  return { kind: "a2a", url: site.url + path, card_url, token_secret: "TOKEN" };
}

const TIMES = { skills: [{ id: "times", name: "Times", description: "Knows them.", tags: [] }] };
const AGENTS = {
  cardless: await startSite({ routes: {} }),
  emigrant: await startSite({ routes: { [CARD]: moved(302, decoy.url + CARD) } }),
  north: await startSite(withFields(TIMES)),
  south: await startSite(withFields(TIMES)),
  east: { kind: "echo", skills: ["fares"] },
  west: { kind: "echo", skills: ["fares"] },
};
for (const [index, site] of Object.values(SITES).entries()) AGENTS[`site-${index}`] = await startSite(site);
const server = await serve({ vars: { AGENTS, TOKEN } });
const callers = await server.callers();
const api = await server.client();

describe("an upstream is reached when its card", { concurrency: true }, () => {
  for (const [index, what] of Object.keys(SITES).entries()) {
    test(what, async () => {
      const caller = callers[`site-${index}`];
      assert.equal(await caller.answer(await caller.submit("hello")), "Found");
      assert.equal((await api.get(`/a2a/agents/site-${index}${CARD}`)).status, 200);
    });
  }
});

test("a task says so when no card is found", async () => {
  assert.match(assertFailed(await callers.cardless.send("hello"), "AGENT_ERROR"), /card.*404/);
  assert.match(assertFailed(await callers.emigrant.send("hello"), "AGENT_ERROR"), /card.*302/);
});

for (const [skill, where] of [
  ["fares", "settings"],
  ["times", "upstreams' cards"],
]) {
  test(`a send is refused if it names a skill that two agents have in their ${where}`, async () => {
    const { status, json } = await api.post("/a2a/tasks", restSend("hello", { skill }));
    assert.equal(status, 400);
    assert.match(json.message, /ambiguous|more than one|several/i);
  });
}

test("nothing went to an origin that only a card or a redirect names", () => {
  assert.deepEqual(decoy.requests, []);
});
