// Two OpenID providers on loopback for scripts/sign_in.py. They share a key, so only `iss` tells them apart.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const machine = { client_secret: "secret", grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };

async function start() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    jwks: { keys: [key] },
    scopes: ["openid", "offline_access", "perplexity"],
    clients: ["lasting", "brief"].map((client_id) => ({ client_id, ...machine })),
    ttl: { ClientCredentials: (_, __, client) => (client.clientId === "brief" ? 1 : 600) },
    features: {
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: (_, audience) => ({ audience, scope: "perplexity", accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  return issuer;
}

console.log("issuers", await start(), await start());
