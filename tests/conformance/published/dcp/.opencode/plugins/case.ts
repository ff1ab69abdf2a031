// It adds its command and its tool, numbers the messages sent, and replaces those that the model compresses.
import type { Plugin } from "@opencode-ai/plugin"
import { conversation, offered, systemText } from "../../kit/model.ts"
import { call, data, open, scenario, serveModel, storedText, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const range = { startId: "m0001", endId: "m0002", summary: "They spoke of crockery." }
  const requests = serveModel(["Noted.", call("compress", { topic: "Crockery", content: [range] }), "Done."])
  scenario(async () => {
    const id = await open(client)
    for (const text of ["Remember the teapot.", "Tidy up."]) await turn(client, id, text)
    const last = conversation(requests[2]).filter((line) => line.startsWith("user:")).join("\n")
    return {
      command: (await data(client.command.list())).some(({ name }: any) => name === "dcp-compress"),
      tool: offered(requests[0], "compress") !== null,
      tagged: conversation(requests[0])[0].includes("m0001"),
      instructed: systemText(requests[0]).includes("compress"),
      afterCompress: { original: last.includes("teapot"), summary: last.includes(range.summary) },
      stored: (await storedText(client, id))[0] === "user: Remember the teapot.",
    }
  })
  return {}
}
