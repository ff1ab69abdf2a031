// It exports both APIs and loads once, as v2, with its agents, tools and commands.
import type { Plugin } from "@opencode-ai/plugin"
import { data, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client, serverUrl }) => {
  serveModel(["Hello."])
  const among = (listed: any[], ...wanted: string[]) => wanted.filter((name) => listed.some((each) => (each.name ?? each) === name))
  scenario(async () => {
    const { parts } = await turn(client, await open(client), "Hi.")
    const headers = { authorization: `Basic ${btoa(`opencode:${process.env.CASE_PASSWORD}`)}` }
    const { plugins } = await (await fetch(new URL("/api/status", serverUrl), { headers })).json()
    return {
      loaded: plugins.filter(({ source }: any) => source.type === "package").map(({ id, flavour, state }: any) => ({ id, flavour, state })),
      agents: among(await data(client.app.agents()), "orchestrator", "explorer", "oracle"),
      tools: among(await data(client.tool.ids()), "ast_grep_search"),
      commands: among(await data(client.command.list()), "deepwork"),
      reply: parts.flatMap(({ text }: any) => text ?? []),
    }
  })
  return {}
}
