import createClient from "openapi-fetch";
import type { components, paths } from "./sayso.js";

export type Schemas = components["schemas"];

export const sayso = createClient<paths>({
  baseUrl: process.env.SAYSO_URL ?? "http://127.0.0.1:8000",
  headers: { authorization: `Bearer ${process.env.SAYSO_KEY}` },
});
sayso.use({
  async onResponse({ response }) {
    if (!response.ok) throw new Error(((await response.json()) as Schemas["Problem"]).detail);
  },
});
