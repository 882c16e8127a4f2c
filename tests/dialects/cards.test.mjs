// Agent cards: public, cacheable, and readable by clients of both versions.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { BINDINGS, Client, LEGACY, shaped, startServer } from "../harness/index.mjs";

const skill = { id: "summarise", name: "Summarise", description: "Shortens text.", tags: ["text"] };
const writer = { kind: "echo", name: "Writer", description: "Writes.", skills: [skill], input_modes: ["text/plain"] };
const server = await startServer({ vars: { AGENTS: { echo: { kind: "echo" }, writer } } });
after(() => server.stop());

const anyone = new Client(server.url);
const CARD = ".well-known/agent-card.json";
const url = `${server.url}/a2a/agents/writer/`;
const V1 = { "a2a-version": "1.0" };
const fetchCard = (headers, agent = "writer") => anyone.get(`/a2a/agents/${agent}/${CARD}`, { headers });
const offered = (card) => card.supportedInterfaces.map((one) => `${one.protocolVersion} ${one.protocolBinding}`);

test("the default card is both a 1.0 and a 0.3 card, with the 1.0 interfaces first", async () => {
  const card = shaped("0.3", "card", (await fetchCard()).json);
  assert.deepEqual(offered(card), ["1.0 JSONRPC", "1.0 HTTP+JSON", "0.3 JSONRPC"]);
  assert.deepEqual([card.url, card.preferredTransport, card.protocolVersion], [url, "JSONRPC", "0.3.0"]);
  assert.equal(card.supportedInterfaces[0].url, url);
  const [name] = Object.keys(card.security[0]);
  const scheme = card.securitySchemes[name];
  assert.equal(scheme.type, "http");
  assert.match(scheme.scheme, /^bearer$/i);
  assert.match(scheme.httpAuthSecurityScheme.scheme, /^bearer$/i);
  assert.deepEqual(Object.keys(card.securityRequirements[0].schemes), [name]);
});

test("the token route is offered as an OAuth flow, in the words of both versions", async () => {
  const card = (await fetchCard()).json;
  const { type, flows, oauth2SecurityScheme } = card.securitySchemes.oauth;
  assert.deepEqual([type, flows.clientCredentials.tokenUrl], ["oauth2", new URL("/v1/auth/token", url).href]);
  assert.deepEqual(oauth2SecurityScheme, { flows });
  assert.deepEqual(
    [card.security[1], card.securityRequirements[1]],
    [{ oauth: [] }, { schemes: { oauth: { list: [] } } }],
  );
});

test("a 1.0 client gets a pure 1.0 card that shows the agent's settings", async () => {
  const card = shaped("1.0", "card", (await fetchCard(V1)).json);
  assert.deepEqual([card.name, card.description, card.skills], ["Writer", "Writes.", [skill]]);
  assert.deepEqual(card.defaultInputModes, ["text/plain"]);
  assert.deepEqual([card.capabilities.streaming, card.capabilities.pushNotifications], [true, true]);
  for (const scheme of Object.values(card.securitySchemes)) assert.equal(Object.keys(scheme).length, 1);
});

test("an agent with nothing but a kind has a complete card", async () => {
  shaped("1.0", "card", (await fetchCard(V1, "echo")).json);
  shaped("0.3", "card", (await fetchCard({}, "echo")).json);
});

test("the root serves the default agent's card", async () => {
  assert.deepEqual((await anyone.get(`/${CARD}`)).json, (await fetchCard()).json);
  const card = shaped("0.3", "card", (await anyone.get("/.well-known/agent.json")).json);
  assert.equal(card.name, "Writer");
  assert.equal(new URL(card.authentication.credentials_url, server.url).href, `${server.url}/v1/auth/token`);
});

test("each version of a card is cached and revalidated on its own", async () => {
  const { headers } = await fetchCard();
  assert.match(headers.get("vary"), /a2a-version/i);
  assert.match(headers.get("cache-control"), /max-age=[1-9]/);
  assert.ok(Date.parse(headers.get("last-modified")) <= Date.now());
  const known = { "if-none-match": headers.get("etag") };
  assert.equal((await fetchCard(known)).status, 304);
  assert.equal((await fetchCard({ ...known, ...V1 })).status, 200);
});

test("an unknown agent has no card, and a dropped path segment is explained", async () => {
  assert.equal((await fetchCard({}, "nobody")).status, 404);
  const reply = await anyone.get(`/a2a/agents/${CARD}`);
  assert.equal(reply.status, 404);
  assert.match(reply.text, /slash/);
});

for (const binding of BINDINGS) {
  test(`${binding}: the extended card needs a token`, async () => {
    const card = await (await server.client()).a2a("writer", binding).call("GetExtendedAgentCard");
    assert.equal(card.name, "Writer");
    assert.equal(
      binding === LEGACY ? card.supportsAuthenticatedExtendedCard : card.capabilities.extendedAgentCard,
      true,
    );
    assert.equal((await anyone.a2a("writer", binding).request("GetExtendedAgentCard")).status, 401);
  });
}

test("PUBLIC_URL is the base of a card's URLs", async (t) => {
  const proxied = await startServer({ vars: { PUBLIC_URL: `${server.url}/behind/` } });
  t.after(() => proxied.stop());
  const { json } = await new Client(proxied.url).get(`/${CARD}`);
  assert.equal(json.url, `${server.url}/behind/a2a/agents/echo/`);
  for (const { url } of json.supportedInterfaces) assert.ok(json.url.startsWith(url) && url.includes("/echo"), url);
});

test("the card says where to get a token", async () => {
  const { authentication } = (await anyone.get("/.well-known/agent.json")).json;
  assert.equal(authentication.credentials_url, `${server.url}/v1/auth/token`);
  assert.match(authentication.schemes.join(), /bearer/i);
});
