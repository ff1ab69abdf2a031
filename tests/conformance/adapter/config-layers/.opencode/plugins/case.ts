// The config hook reads v2's keys under v1's names, and what it changes counts as one more config file would.
import type { Plugin } from "@opencode-ai/plugin"
import { offered, systemText } from "../../kit/model.ts"
import { data, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const requests = serveModel(["Done."])
  let read: object
  scenario(async () => {
    await turn(client, await open(client), "Go.", { agent: "careful" })
    const agents = await data(client.app.agents())
    return {
      read,
      agents: agents.map(({ name }: any) => name).sort(),
      system: systemText(requests[0]).includes("From the plugin."),
      offersWrite: offered(requests[0], "write") !== null,
      ownRule: agents.find(({ name }: any) => name === "careful").permission.webfetch,
      servers: await data(client.mcp.status()),
      later: Object.keys((await data(client.config.get())).agent).sort(),
    }
  })
  return {
    config: async (config: any) => {
      read = structuredClone({ prompt: config.agent.careful.prompt, permission: config.permission })
      config.agent.careful.prompt = "From the plugin."
      config.mcp = { notes: { type: "local", command: ["true"], enabled: false } }
      config.agent.helper = { mode: "subagent" }
      Object.assign(config.permission, { edit: "deny", webfetch: "allow" })
    },
  }
}
