// Its sign-in methods are listed, and with a stored token a model call goes through its fetch.
// That fetch acts on any URL that has Google's host name in it, so this one has it in its path. The loader blanks the
// key, so a token that reaches the server was put there by the fetch.
import type { Plugin } from "@opencode-ai/plugin"
import { data, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const requests = serveModel(["Hello."])
  scenario(async () => {
    const body = { type: "oauth" as const, access: "stored-token", refresh: "refresh|project", expires: Date.now() + 3_600_000 }
    await data(client.auth.set({ path: { id: "google" }, body }))
    const { parts } = await turn(client, await open(client), "Hi.")
    return {
      methods: (await data(client.provider.auth())).google.map(({ type }: any) => type),
      authorization: requests[0].headers.authorization,
      reply: parts.flatMap(({ text }: any) => text ?? []),
    }
  })
  return {}
}
