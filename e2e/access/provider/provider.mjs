// A real OpenID provider on loopback. It prints its address, and ends when its standard input does.
// Whoever has the cookie `account` is signed in as that account, with no form.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import process from "node:process";
import Provider from "oidc-provider";

const { groups, secret, callback } = JSON.parse(process.argv[2]);
const seen = { keyFetches: 0, idToken: "" };

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

function newKey(type, options) {
  return { ...generateKeyPairSync(type, options).privateKey.export({ format: "jwk" }), kid: randomUUID() };
}

function withNewKeys() {
  const client = (id, more) => ({ client_id: id, client_secret: secret, redirect_uris: [callback], ...more });
  const provider = new Provider(issuer, {
    clients: [
      client("cd"),
      client("other", { token_endpoint_auth_method: "client_secret_post", id_token_signed_response_alg: "ES256" }),
    ],
    jwks: { keys: [newKey("rsa", { modulusLength: 2048 }), newKey("ec", { namedCurve: "P-256" })] },
    cookies: { keys: [secret] },
    pkce: { required: () => true },
    claims: { openid: ["sub"], profile: ["name"], email: ["email"], groups: ["groups"] },
    features: { devInteractions: { enabled: false }, claimsParameter: { enabled: true } },
    ttl: { AccessToken: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, Session: 3600 },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, email: `${id}@example.com`, groups: groups[id] }),
    }),
  });
  provider.use(async (context, next) => {
    await next();
    seen.keyFetches += Number(context.path === "/jwks");
    seen.idToken = context.body?.id_token ?? seen.idToken;
  });
  return { provider, handle: provider.callback() };
}

async function interact(provider, request, response) {
  const accountId = /account=(\w+)/.exec(request.headers.cookie)?.[1];
  if (!(accountId in groups)) {
    const refusal = { error: "access_denied", error_description: "<b>no such account</b>" };
    return provider.interactionFinished(request, response, refusal);
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addOIDCClaims(["email", "groups"]);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

let current = withNewKeys();
server.on("request", (request, response) => {
  if (request.url === "/test/rotate") {
    current = withNewKeys();
  }
  if (request.url.startsWith("/test/")) {
    response.end(JSON.stringify(seen));
  } else if (request.url.startsWith("/interaction/")) {
    interact(current.provider, request, response);
  } else {
    current.handle(request, response);
  }
});

process.stdout.write(`issuer ${issuer}\n`);
process.stdin.on("end", () => process.exit()).resume();
