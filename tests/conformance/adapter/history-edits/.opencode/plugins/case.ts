// The messages transform sees a tool's result inside its call, with what the store knows, and all its edits are sent.
import type { Plugin } from "@opencode-ai/plugin"
import { conversation } from "../../kit/model.ts"
import { callShell, open, scenario, serveModel, toolStates, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const requests = serveModel([callShell("echo long"), "Done."])
  let seen: object
  scenario(async () => {
    const id = await open(client)
    await turn(client, id, "Go.")
    return { ...seen, sent: conversation(requests[1]), stored: (await toolStates(client, id))[0].input.command }
  })
  return {
    "experimental.chat.messages.transform": async (_, { messages }: any) => {
      if (messages.length < 2) return
      const [user, { info, parts }] = messages
      const { tool, callID, state } = parts[1]
      seen = {
        shape: messages.map(({ info, parts }: any) => `${info.role}: ${parts.map(({ type }: any) => type).join(" ")}`),
        call: { tool, callID, status: state.status, exit: state.metadata.exit, hasOutput: state.output.includes("long") },
        facts: { isDated: info.time.created > 0, input: info.tokens.input, answers: info.parentID === user.info.id },
      }
      Object.assign(state, { output: "pruned", input: { command: "echo edited" } })
      messages.push({ info: { ...user.info, id: "msg_mine" }, parts: [{ type: "text", text: "Injected." }, { type: "text", text: "Hidden.", ignored: true }] })
    },
  }
}
