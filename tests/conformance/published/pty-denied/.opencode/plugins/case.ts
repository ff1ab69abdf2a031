// With bash denied, it starts nothing.
import { existsSync } from "node:fs"
import type { Plugin } from "@opencode-ai/plugin"
import { toolResults } from "../../kit/model.ts"
import { call, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const requests = serveModel([call("pty_spawn", { command: "touch", args: ["made.txt"], description: "A process" }), "Done."])
  scenario(async () => {
    await turn(client, await open(client), "Go.")
    return { refused: toolResults(requests[1])[0].includes("All bash commands are disabled"), ran: existsSync("made.txt") }
  })
  return {}
}
