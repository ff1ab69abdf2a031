// Events have v1's names and carry whole messages and parts, under the ids that the stored ones have.
import type { Plugin } from "@opencode-ai/plugin"
import { until } from "../../kit/report.ts"
import { call, data, open, scenario, serveModel, storedParts, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  serveModel([call("write", { path: "a.txt", content: "a" }), "Done."])
  const [events, ids] = [[] as string[], new Set<string>()]
  const after = (type: string) => until(() => events.at(-1)?.startsWith(type))
  scenario(async () => {
    const path = { id: await open(client) }
    await turn(client, path.id, "Go.")
    const stored = (await storedParts(client, path.id)).map(({ id }) => id)
    await data(client.session.update({ path, body: { title: "Renamed" } }))
    await after("session.updated")
    const next = (await client.event.subscribe()).stream.next()
    await data(client.tui.showToast({ body: { message: "Hello", variant: "info" } }))
    await data(client.session.delete({ path }))
    await after("session.deleted")
    return { events, partsAreStored: Bun.deepEquals(new Set(stored), ids), streamed: (await next).value.type }
  })
  return {
    event: async ({ event: { type, properties } }: any) => {
      if (!/^(session|message|file|tui)\./.test(type)) return
      const { info, part, status, file, message } = properties
      if (part) ids.add(part.id)
      const title = type === "session.created" ? undefined : info?.title
      events.push([type, info?.role, title, part?.type, part?.text, part?.tool, part?.state?.status, status?.type, file, message].filter(Boolean).join(" "))
    },
  }
}
