// The history of a model request in v1's shape, and the way back. There a tool's result is part of its call.
import type { Message, Part, ToolPart } from "@opencode-ai/sdk"
import type { ToolResultValue } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { assistantInfo, contentOf, partMaker, textOf, toMessages, toolPart, userInfo } from "./messages.ts"
import type { Call, Place, Stored, WithParts } from "./messages.ts"
import { renameArguments, type Fields } from "./names.ts"
import { Recent } from "./recent.ts"

/** The host's `Part`, with the fields of all its kinds side by side. */
interface SentPart {
  type: string
  text?: string
  id?: string
  name?: string
  input?: Fields
  result?: ToolResultValue
  mediaType?: string
  media?: string
  filename?: string
}

export interface Sent {
  id?: string
  role: string
  content: SentPart[]
}

/** What the store knows of a message and a request does not carry. */
interface Facts {
  info: Message
  calls: Map<string, Pick<Call, "time"> & { metadata?: Fields }>
}

/** A message with the results of its calls. */
type Group = [Sent, ...Sent[]]

const MOST_PER_PAGE = 1000

export class History {
  private readonly facts = new Recent<Facts | null>(20_000)

  constructor(private readonly bridge: Bridge) {}

  /** Lets `edit` change the messages in place. Those that it leaves alone come back as the very same objects. */
  async edit(sent: Sent[], place: Place, edit: (messages: WithParts[]) => Promise<void>): Promise<Sent[]> {
    await this.learn(sent, place)
    const groups = new Map<string, Group>()
    let last: Group | undefined
    for (const [at, message] of sent.entries()) {
      if (message.role === "tool" && last) {
        last.push(message)
        continue
      }
      last = [message]
      groups.set(message.id && !groups.has(message.id) ? message.id : `msg_unstored${at}`, last)
    }
    const before = new Map(groups.entries().map(([id, group]) => [id, this.show(id, group, place)]))
    const messages = structuredClone([...before.values()])
    await edit(messages)
    return messages.flatMap((message) => {
      const [group, shown] = [groups.get(message.info.id), before.get(message.info.id)]
      return group && Bun.deepEquals(message.parts, shown?.parts) ? group : restore(message, group, shown)
    })
  }

  /** Fetches from the store the facts of the messages that have not been seen here before. */
  private async learn(sent: Sent[], place: Place): Promise<void> {
    const unknown = sent.flatMap(({ id }) => (id && this.facts.get(id) === undefined ? [id] : []))
    if (unknown.length === 0) return
    // Between messages the store has notes, such as that of a turn's end.
    const query = { sessionID: place.sessionID, limit: Math.min(unknown.length * 3 + 8, MOST_PER_PAGE) }
    // An event that was fired by hand belongs to no session.
    const stored = (await this.bridge.data<Stored[]>("session.messages", query).catch(() => [])).reverse()
    const infos = new Map(toMessages(stored, place).map(({ info }) => [info.id, info]))
    for (const id of unknown) this.facts.set(id, null)
    for (const { id, content = [] } of stored) {
      const info = infos.get(id)
      const calls = content.filter((part) => part.type === "tool")
      const facts = calls.map((call) => [call.id, { time: call.time, metadata: call.state.metadata }] as const)
      if (info && !this.facts.get(id)) this.facts.set(id, { info, calls: new Map(facts) })
    }
  }

  private show(id: string, [message, ...answers]: Group, place: Place): WithParts {
    const facts = this.facts.get(id)
    const results = new Map(answers.flatMap(({ content }) => content.map((part) => [part.id, part.result])))
    const part = partMaker(place.sessionID, id)
    const parts = message.content.map((each): Part => {
      const { id: callID = "", name = "", input = {}, mediaType: mime, media = "", filename } = each
      if (each.type === "media")
        return part("file", { mime, filename, url: media.includes(":") ? media : `data:${mime};base64,${media}` })
      if (each.type !== "tool-call") return part(each.type, { text: each.text })
      const { time = { created: 0 }, metadata } = facts?.calls.get(callID) ?? {}
      return toolPart(place.sessionID, id, {
        id: callID,
        name,
        time,
        state: { ...outcome(results.get(callID)), input, metadata },
      })
    })
    if (message.role !== "assistant") return { info: facts?.info ?? userInfo(id, 0, place), parts }
    const info = facts?.info ?? assistantInfo({ id, type: "assistant", time: { created: 0 } }, place)
    return { info, parts: [part("step-start"), ...parts] }
  }
}

function outcome(result: ToolResultValue | undefined): Omit<Call["state"], "input"> {
  if (!result) return { status: "running" }
  if (result.type === "content") return { status: "completed", content: result.value }
  const text = typeof result.value === "string" ? result.value : JSON.stringify(result.value)
  if (result.type !== "error") return { status: "completed", content: [{ type: "text", text }] }
  const message = (result.value as { error?: { message?: string } } | null)?.error?.message ?? text
  return { status: "error", error: { type: "tool.execution", message } }
}

function resultOf({ state }: ToolPart): ToolResultValue {
  if (state.status !== "completed") {
    const message = state.status === "error" ? state.error : "the call did not finish"
    return { type: "error", value: { error: { type: "tool.execution", message }, content: [] } }
  }
  if (state.time?.compacted) return { type: "text", value: "[The result was cleared.]" }
  const content = contentOf(state.output, state.attachments ?? [])
  return content.length > 1 ? { type: "content", value: content } : { type: "text", value: textOf(content) }
}

/** Makes an edited or new message what a model is sent. Its parts keep what v1 has no field for, such as signatures. */
function restore({ info, parts }: WithParts, group: Group | undefined, shown: WithParts | undefined): Sent[] {
  const [original] = group ?? []
  const shownParts = shown?.parts.filter((part) => part.type !== "step-start") ?? []
  const origins = new Map(shownParts.map((part, at) => [part.id, original?.content[at]]))
  const answers = group?.slice(1) ?? []
  const results: Sent[] = []
  const content = parts.flatMap((part): SentPart[] => {
    const origin = origins.get(part.id)
    switch (part.type) {
      case "text":
        return part.ignored || !part.text ? [] : [{ ...origin, type: "text", text: part.text }]
      case "reasoning":
        return [{ ...origin, type: "reasoning", text: part.text }]
      case "file":
        return [
          {
            type: "media",
            mediaType: part.mime,
            media: part.url.replace(/^data:[^,]*;base64,/, ""),
            filename: part.filename,
          },
        ]
      case "tool": {
        const call = { id: part.callID, name: origin?.name ?? part.tool }
        // v1 shows a result as text, so one that the plugin left alone is taken from the request instead.
        const answer = answers.find((each) => each.content.some(({ id }) => id === part.callID))
        const isUnchanged = shownParts.some((each) => Bun.deepEquals(each, part))
        if (answer && isUnchanged)
          results.push({ ...answer, content: answer.content.filter(({ id }) => id === part.callID) })
        else results.push({ role: "tool", content: [{ ...call, type: "tool-result", result: resultOf(part) }] })
        return [{ ...origin, ...call, type: "tool-call", input: renameArguments(call.name, part.state.input) }]
      }
      default:
        return origin ? [origin] : []
    }
  })
  // Providers refuse a message that says nothing.
  if (content.every((part) => part.type === "reasoning")) return []
  return [{ id: info.id, role: info.role, ...original, content }, ...results]
}
