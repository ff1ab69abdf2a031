// A sign-in stores its token, the provider hook's models follow it, and model calls go through the loader's fetch.
import type { Plugin } from "@opencode-ai/plugin"
import { until } from "../../kit/report.ts"
import { data, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client, serverUrl }) => {
  const requests = serveModel(["One.", "Two."])
  let loads = 0
  const headers = { authorization: `Basic ${btoa(`opencode:${process.env.CASE_PASSWORD}`)}`, "content-type": "application/json" }
  const connect = (path: string, body: object) =>
    fetch(new URL(`/api/integration/scripted/connect/oauth${path}`, serverUrl), { method: "POST", headers, body: JSON.stringify(body) })
  const hasExtra = async () => "extra" in (await data(client.provider.list())).all[0].models
  scenario(async () => {
    const before = await hasExtra()
    const { attemptID, url } = (await (await connect("", { methodID: "0", answer: { team: "blue" } })).json()).data
    await connect(`/${attemptID}/complete`, { code: "1234" })
    await until(hasExtra)
    const [id, model] = [await open(client), { providerID: "scripted", modelID: "extra" }]
    await turn(client, id, "Go.", { model })
    await data(client.auth.set({ path: { id: "scripted" }, body: { type: "oauth", access: "renewed", refresh: "r", expires: 0 } }))
    await turn(client, id, "Again.")
    const calls = requests.map(({ body, headers }) => ({ model: body.model, authorization: headers.authorization, via: headers["x-via"], header: headers["x-loaded"] }))
    return { methods: (await data(client.provider.auth())).scripted, url, before, calls, loads }
  })
  return {
    auth: {
      provider: "scripted",
      methods: [
        {
          type: "oauth",
          label: "Browser",
          prompts: [{ type: "text", key: "team", message: "Which team?" }],
          authorize: async (inputs) => ({
            url: `http://127.0.0.1/sign-in?team=${inputs?.team}`,
            instructions: "Paste the code.",
            method: "code",
            callback: async (code: string) => ({ type: "success", access: `token-${code}`, refresh: "r", expires: 0 }),
          }),
        },
        { type: "api", label: "Key" },
      ],
      async loader(auth: any) {
        loads++
        const through = async (url: string, init: any) => fetch(url, { ...init, headers: { ...init.headers, "x-via": (await auth()).access } })
        return { apiKey: "loaded", headers: { "x-loaded": "set" }, fetch: through }
      },
    },
    provider: { id: "scripted", models: async ({ models }, { auth }): Promise<any> => (auth ? { ...models, extra: { name: "Extra" } } : models) },
  }
}
