// The hooks around a compaction.
import { inputOf, type Conversation } from "./chat.ts"
import type { Attach } from "./mod.ts"

export const compacting: Attach<"experimental.session.compacting"> = (bridge, hook) =>
  bridge.hook("session.compaction", async (event: Conversation) => {
    const output: { context: string[]; prompt?: string } = { context: [], prompt: undefined }
    await hook({ sessionID: event.sessionID }, output)
    const text = output.prompt ?? output.context.join("\n\n")
    if (text) event.messages.push({ role: "user", content: [{ type: "text", text }] })
  })

/** A turn goes on by itself after a compaction that it needed. The first request after one has the summary alone. */
export const autocontinue: Attach<"experimental.compaction.autocontinue"> = (bridge, hook) =>
  bridge.hook("session.context", async (event: Conversation) => {
    const { sessionID, messages } = event
    if (messages.length !== 1) return
    const query = { sessionID, type: "compaction", limit: 1 }
    const [last] = await bridge.data<{ id: string; reason: string }[]>("session.messages", query).catch(() => [])
    if (!last || last.id !== messages[0]?.id || last.reason !== "auto") return
    const output = { enabled: true }
    await hook({ ...(await inputOf(bridge, event)), overflow: false }, output)
    if (!output.enabled) await bridge.call("session.interrupt", { sessionID })
  })
