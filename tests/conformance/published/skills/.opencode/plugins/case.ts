// A SKILL.md becomes a tool, which puts the skill in its own session while it runs.
import type { Plugin } from "@opencode-ai/plugin"
import { conversation, offered } from "../../kit/model.ts"
import { call, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const requests = serveModel([call("skills_brew_tea"), "Done."])
  scenario(async () => {
    await turn(client, await open(client), "Go.")
    return { description: offered(requests[0], "skills_brew_tea").description, sent: conversation(requests[1]) }
  })
  return {}
}
