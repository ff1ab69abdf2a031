// Stored sessions and messages in v1's shapes, where a message is `info` and a list of parts.
import type { AssistantMessage, FilePart, Message, Part, Session, ToolPart, UserMessage } from "@opencode-ai/sdk"
import { host } from "../host.ts"
import type { Content, Failure, ModelRef, Prompt as HostPrompt } from "../types.ts"
import { renameArguments, v1Tool, type Fields } from "./names.ts"

export interface WithParts {
  info: Message
  parts: Part[]
}

export interface HostSession extends Pick<Session, "id" | "projectID" | "parentID"> {
  title?: string
  agent?: string
  model?: ModelRef
  time: { created: number; updated: number; busy?: number }
}

export interface Span {
  created: number
  completed?: number
}

export interface Call {
  id: string
  name: string
  time: Span
  state: { status: string; input: Fields; content?: Content[]; metadata?: Fields; error?: Failure }
}

export interface Stored extends Partial<Pick<AssistantMessage, "cost" | "tokens" | "finish">> {
  id: string
  type: string
  time: Span
  text?: string
  files?: { data: string; mime: string; name?: string }[]
  agent?: string
  model?: ModelRef
  content?: ({ type: "text" | "reasoning"; text: string } | ({ type: "tool" } & Call))[]
  summary?: string
  reason?: string
  error?: Failure
}

/** Where a message stands. Stored messages do not repeat what their session says. */
export interface Place {
  sessionID: string
  agent?: string
  model?: ModelRef
  /** The user's message that an answer is to. */
  parentID?: string
}

export function toSession({ id, projectID, parentID, title = "", time }: HostSession): Session {
  return { id, projectID, parentID, title, directory: host.location.directory, version: host.app.version, time }
}

/** The fields that every part has. `key` tells it from the others of its message, and is the same in every view. */
export const partOf = (
  sessionID: string,
  messageID: string,
  key: string,
): Pick<Part, "id" | "sessionID" | "messageID"> => ({
  id: `prt_${messageID.replace(/^msg_/, "")}_${key}`,
  sessionID,
  messageID,
})

/** Makes one message's parts, with keys such as `text0` and `text1`, which count as the `ordinal` of events does. */
export function partMaker(sessionID: string, messageID: string): (type: string, fields?: object) => Part {
  const counts: Record<string, number> = {}
  return (type, fields) => {
    const count = counts[type] ?? 0
    counts[type] = count + 1
    const key = `${type}${count}`
    return { ...partOf(sessionID, messageID, key), type, ...fields } as Part
  }
}

/** A tool's output and attachments as v2's content. */
export const contentOf = (text: string, files: Pick<FilePart, "url" | "mime" | "filename">[] = []): Content[] => [
  { type: "text", text },
  ...files.map(({ url, mime, filename }): Content => ({ type: "file", uri: url, mime, name: filename })),
]

export const textOf = (content: Content[]): string =>
  content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")

export function toError({ type, message, status }: Failure): NonNullable<AssistantMessage["error"]> {
  if (type === "aborted") return { name: "MessageAbortedError", data: { message } }
  if (status === undefined) return { name: "UnknownError", data: { message } }
  return { name: "APIError", data: { message, statusCode: status, isRetryable: status === 429 || status >= 500 } }
}

export function userInfo(id: string, created: number, { sessionID, agent = "build", model }: Place): UserMessage {
  const chosen = { providerID: model?.providerID ?? "", modelID: model?.id ?? "" }
  return { id, sessionID, role: "user", time: { created }, agent, model: chosen }
}

export function assistantInfo(message: Stored, place: Place): AssistantMessage & { agent: string } {
  const { id, time, finish, cost = 0, model = place.model, agent = place.agent ?? "build" } = message
  return {
    id,
    sessionID: place.sessionID,
    role: "assistant",
    parentID: place.parentID ?? "",
    time,
    cost,
    agent,
    mode: agent,
    providerID: model?.providerID ?? "",
    modelID: model?.id ?? "",
    finish: finish?.replace("_", "-"),
    path: { cwd: host.location.directory, root: host.location.project.directory },
    tokens: message.tokens ?? { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } },
    error: message.error && toError(message.error),
  }
}

export function toolPart(sessionID: string, messageID: string, { id, name, state, time: span }: Call): ToolPart {
  const part = { ...partOf(sessionID, messageID, id), type: "tool", callID: id, tool: v1Tool(name) } as const
  const { content = [], metadata = {} } = state
  const [input, time] = [
    renameArguments(name, state.input),
    { start: span.created, end: span.completed ?? span.created },
  ]
  if (state.status === "pending") return { ...part, state: { status: "pending", input, raw: "" } }
  if (state.status === "running")
    return { ...part, state: { status: "running", input, metadata, time: { start: time.start } } }
  if (state.error) return { ...part, state: { status: "error", input, error: state.error.message, metadata, time } }
  const attachments = content.flatMap((file, at): FilePart[] =>
    file.type === "file"
      ? [
          {
            ...partOf(sessionID, messageID, `${id}_${at}`),
            type: "file",
            mime: file.mime,
            url: file.uri,
            filename: file.name,
          },
        ]
      : [],
  )
  const title = String(metadata.title ?? "")
  return { ...part, state: { status: "completed", input, output: textOf(content), title, metadata, time, attachments } }
}

/** Nothing, for the kinds of message that v1 does not have. */
export function toMessage(message: Stored, place: Place): WithParts | undefined {
  const { id, type, time } = message
  const part = partMaker(place.sessionID, id)
  if (type === "user" || type === "synthetic") {
    const text = part("text", { text: message.text, synthetic: type === "synthetic" || undefined })
    const files = (message.files ?? []).map(({ data, mime, name }) =>
      part("file", { mime, filename: name, url: `data:${mime};base64,${data}` }),
    )
    return { info: userInfo(id, time.created, place), parts: [text, ...files] }
  }
  const info = assistantInfo(message, place)
  if (message.summary !== undefined)
    return { info: { ...info, summary: true }, parts: [part("text", { text: message.summary })] }
  if (type !== "assistant") return undefined
  const said = (message.content ?? []).map((each) =>
    each.type === "tool"
      ? toolPart(place.sessionID, id, each)
      : part(each.type, { text: each.text, time: { start: time.created, end: time.completed } }),
  )
  const end = info.finish ? [part("step-finish", { reason: info.finish, cost: info.cost, tokens: info.tokens })] : []
  return { info, parts: [part("step-start"), ...said, ...end] }
}

/** A session's messages, oldest first. */
export function toMessages(stored: Stored[], start: Place): WithParts[] {
  const place = { ...start }
  return stored.flatMap((message) => {
    const shown = toMessage(message, place)
    place.agent = message.agent ?? place.agent
    place.model = message.model ?? place.model
    if (shown?.info.role === "user") place.parentID = message.id
    return shown ?? []
  })
}

export interface Prompt extends HostPrompt {
  /** What a command's template was filled in for. */
  command?: { name: string; arguments: string }
}

/** What the model is to get of these parts. */
export function toPrompt(parts: Part[]): Prompt {
  const texts = parts.flatMap((part) => (part.type === "text" && !part.ignored ? [part.text] : []))
  const files = parts.flatMap((part) => (part.type === "file" ? [{ uri: part.url, name: part.filename }] : []))
  return { text: texts.join("\n\n"), files }
}
