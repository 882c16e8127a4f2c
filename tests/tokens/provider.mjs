// A stand-in identity provider: it publishes a JWKS on loopback and signs tokens with jose.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { after } from "node:test";
import { SignJWT } from "jose";
import { listen } from "../harness/index.mjs";

export const AUDIENCE = "https://tasks.example.com";
export const now = () => Math.floor(Date.now() / 1000);

const KINDS = { RS256: ["rsa", { modulusLength: 2048 }], ES256: ["ec", { namedCurve: "P-256" }], EdDSA: ["ed25519"] };

/** `published` is merged into the key's JWK, where undefined removes a member. */
export function makeKey(alg, { published, ...options } = {}) {
  const [type, defaults] = KINDS[alg];
  const { publicKey, privateKey } = generateKeyPairSync(type, { ...defaults, ...options });
  const kid = randomUUID();
  return {
    alg,
    kid,
    publicKey,
    privateKey,
    jwk: { ...publicKey.export({ format: "jwk" }), kid, alg, use: "sig", ...published },
  };
}

/** Change `keys` to rotate, and set `fault(response)` to break the JWKS route. */
export async function startProvider(issuer, keys, settings = {}) {
  const server = await listen((_request, response) => {
    if (provider.fault) return provider.fault(response);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ keys: provider.keys.map(({ jwk }) => jwk) }));
  });
  const provider = {
    keys,
    requests: server.requests,
    close: server.close,
    setting: { issuer, jwks_url: `${server.url}/jwks`, audience: AUDIENCE, ...settings },
    /** Valid claims, each time different, so that no check is saved by a remembered token. */
    claims(claims) {
      const { audience: aud } = provider.setting;
      return {
        iss: issuer,
        aud,
        sub: "user",
        scope: "discovery purchase",
        exp: now() + 600,
        jti: randomUUID(),
        ...claims,
      };
    },
    token(claims, key = provider.keys[0], header = {}) {
      return new SignJWT(provider.claims(claims))
        .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: "JWT", ...header })
        .sign(key.privateKey);
    },
  };
  return provider;
}

/** A token that jose would refuse to make. `sign` gives the signature's bytes. */
export function assemble(header, claims, sign) {
  const signed = [header, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${sign(Buffer.from(signed)).toString("base64url")}`;
}

/** One for each way that a provider's token gets its org and scopes. They last as long as the file of tests. */
export async function startEachKindOfProvider() {
  const providers = {
    plain: await startProvider("https://plain.example", [makeKey("EdDSA")]),
    sharing: await startProvider("https://sharing.example", [makeKey("EdDSA")], { shares_local_orgs: true }),
    machine: await startProvider("https://machine.example", [makeKey("EdDSA")], {
      scope_claim: "roles",
      scope_prefix: "api/",
    }),
  };
  after(() => Promise.all(Object.values(providers).map(({ close }) => close())));
  return providers;
}
