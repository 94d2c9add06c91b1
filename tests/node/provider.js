// A real OpenID provider on loopback. Any login works, and `NAME+GROUP@…` is in that group.
import Provider from "oidc-provider";

const [port, callback] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "sayso", client_secret: "CANARY secret:+", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({
      sub: login,
      email: login.replace(/\+[^@]*/, ""),
      email_verified: true,
      groups: login.match(/\+([^@]*)/)?.slice(1) ?? [],
    }),
  }),
});
// Its sample pages import a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});
provider.listen(Number(port), "127.0.0.1");
