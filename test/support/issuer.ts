import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { onTestFinished } from "vitest";

export const CLIENT = { clientId: "agent", clientSecret: "agent-secret" };

/** A real OpenID provider on loopback, which gives JWTs for any resource to one client. */
export async function startIssuer() {
  const { default: Provider } = await import("oidc-provider");
  const state = { claims: {} as object, isDown: false, handle: undefined as any, keys: [] as any[] };
  const server = createServer((request, response) =>
    state.isDown ? response.writeHead(503).end() : state.handle(request, response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  async function rotate() {
    const { privateKey } = await generateKeyPair("RS256", { extractable: true });
    state.keys = [{ ...(await exportJWK(privateKey)), kid: crypto.randomUUID(), alg: "RS256" }];
    state.handle = new Provider(url, {
      clients: [
        {
          client_id: CLIENT.clientId,
          client_secret: CLIENT.clientSecret,
          grant_types: ["client_credentials"],
          redirect_uris: [],
          response_types: [],
        },
      ],
      jwks: { keys: state.keys },
      ttl: { ClientCredentials: 600 },
      extraTokenClaims: () => state.claims,
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: {
          getResourceServerInfo: (_: unknown, audience: string) => ({ scope: "", audience, accessTokenFormat: "jwt" }),
        },
      },
    }).callback();
  }
  await rotate();

  return {
    url,
    state,
    rotate,
    async token(resource: string, claims: object = {}): Promise<string> {
      state.claims = claims;
      const reply = await fetch(`${url}/token`, {
        method: "POST",
        headers: { authorization: `Basic ${btoa(`${CLIENT.clientId}:${CLIENT.clientSecret}`)}` },
        body: new URLSearchParams({ grant_type: "client_credentials", resource }),
      });
      return (await reply.json()).access_token;
    },
    /** Signs what the provider itself never would. */
    forge: (claims: object, alg = "RS256", key = state.keys[0]) =>
      new SignJWT({ ...claims }).setProtectedHeader({ alg, kid: state.keys[0].kid }).sign(key),
  };
}
