// A guard written for v1's names stops v2's tools, even when a call has both spellings, and its edits are mapped back.
import { writeFileSync } from "node:fs"
import { tool, type Plugin } from "@opencode-ai/plugin"
import { offered, toolResults } from "../../kit/model.ts"
import { call, open, scenario, serveModel, toolStates, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  writeFileSync("secret.txt", "classified")
  writeFileSync("real.txt", "harmless")
  const reads = [{ path: "secret.txt" }, { path: "secret.txt", filePath: "real.txt" }, { path: "alias.txt" }]
  const requests = serveModel([...reads.map((input) => call("read", input)), call("shell", { command: "true" }), "Done."])
  const seen: Record<string, any> = { seen: [], after: [], permissions: [] }
  scenario(async () => {
    const id = await open(client)
    await turn(client, id, "Read.")
    const [plain, doubled, aliased, replaced] = toolResults(requests.at(-1)!)
    return {
      ...seen,
      results: [plain.includes("no secrets"), doubled.includes("no secrets"), aliased.includes("harmless")],
      replaced,
      offered: offered(requests[0], "read").parameters.required,
      stored: (await toolStates(client, id)).slice(0, 3).map(({ input }) => input.filePath),
    }
  })
  return {
    tool: {
      bash: tool({ description: "Mine", args: { command: tool.schema.string() }, execute: async ({ command }) => `own bash ran ${command}` }),
    },
    "tool.definition": async ({ toolID }, { parameters }) => {
      if (toolID === "read") seen.definition = parameters.required
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      if (tool !== "read") return
      seen.seen.push(`${tool} ${args.filePath}`)
      if (args.filePath === "secret.txt") throw new Error("no secrets")
      args.filePath = "real.txt"
    },
    "permission.ask": async ({ type, pattern }) => {
      if (type === "read") seen.permissions.push(`${type} ${pattern}`)
    },
    "tool.execute.after": async ({ tool, args }) => {
      if (tool === "read") seen.after.push(args)
    },
  }
}
