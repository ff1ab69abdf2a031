// It turns a destructive command that the rules allow into a question, and leaves a harmless one alone.
import type { Plugin } from "@opencode-ai/plugin"
import { toolResults } from "../../kit/model.ts"
import { call, callShell, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const requests = serveModel([callShell("git reset --hard"), callShell("ls"), call("destructive-check-status"), "Done."])
  const effects: string[] = []
  scenario(async () => {
    await turn(client, await open(client), "Go.")
    const [, listing, status] = toolResults(requests.at(-1)!)
    return { effects, listed: listing.includes("opencode.json"), status: JSON.parse(status).enabled }
  })
  return {
    "permission.ask": async ({ type, title }, { status }) => {
      if (type === "bash") effects.push(`${title}: ${status}`)
    },
  }
}
