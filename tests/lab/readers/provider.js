/* provider.js PORT REDIRECT_URL CLIENT_SECRET CERTIFICATE KEY: a real OpenID Connect provider. A login is its own group. */
import {readFileSync} from "node:fs";
import {createServer} from "node:https";
import Provider from "oidc-provider";

const [port, redirect, secret, certificate, key] = process.argv.slice(2);

const provider = new Provider(`https://localhost:${port}`, {
  clients: [{client_id: "refit", client_secret: secret, redirect_uris: [redirect]}],
  claims: {email: ["email"], groups: ["groups"]},
  findAccount: (context, id) => ({accountId: id, claims: () => ({sub: id, email: `${id}@example.com`, groups: [id]})}),
});

createServer({cert: readFileSync(certificate), key: readFileSync(key)}, provider.callback())
  .listen(Number(port), "127.0.0.1", () => console.log("listening"));
