// The host's events as v1's. Those carry whole messages and parts, so what is under way is remembered here.
import { resolve } from "node:path"
import type { Session } from "@opencode-ai/sdk"
import type { Content, Failure, ModelRef } from "../types.ts"
import { subscribe, type BusEvent } from "../domains/event.ts"
import { following } from "../task.ts"
import { host } from "../host.ts"
import type { Bridge } from "./bridge.ts"
import { assistantInfo, partOf, toError, toMessage, toSession, toolPart } from "./messages.ts"
import type { Call, HostSession, Place, Stored } from "./messages.ts"
import type { Fields } from "./names.ts"
import { toPermission, type Check } from "./permission.ts"
import { Recent } from "./recent.ts"

export interface Event {
  type: string
  properties: object
}

/** The fields of the host's events that are read here. Each event has some of them. */
interface Data extends Pick<Stored, "finish" | "cost" | "tokens"> {
  sessionID: string
  assistantMessageID: string
  id: string
  name: string
  title?: string
  agent: string
  model: ModelRef
  item: Pick<Stored, "id" | "type" | "time"> & { payload: object }
  ordinal: number
  text: string
  delta: string
  input: Fields
  content: Content[]
  metadata?: Fields
  error?: Failure
  attempt: number
  at: number
  requestID: string
  reply: string
}

/** The answer that a session's model is giving. */
interface Step {
  message: Stored
  texts: Map<string, string>
  calls: Map<string, Call>
}

interface Known extends Place {
  info?: Session
  step?: Step
}

/** The types that `events` can give, besides those that pass through unchanged. */
export const EVENT_TYPES = [
  ...["created", "updated", "deleted", "status", "idle", "error", "compacted"].map((name) => `session.${name}`),
  "message.updated",
  "message.part.updated",
  "permission.asked",
  "permission.updated",
  "permission.replied",
  "file.edited",
  "tui.toast.show",
]

const event = (type: string, properties: object): Event => ({ type, properties })

/** The events from now until `signal` aborts. */
export async function* events(bridge: Bridge, signal: AbortSignal): AsyncGenerator<Event> {
  const sessions = new Recent<Known>(4096)
  for await (const each of subscribe(bridge.plugin, undefined, following(signal))) {
    const data = each.data as unknown as Data
    if (!each.type.startsWith("session.")) {
      yield* ofHost(each)
      continue
    }
    const known = sessions.get(data.sessionID) ?? { sessionID: data.sessionID }
    if (each.type === "session.deleted") sessions.delete(data.sessionID)
    else sessions.set(data.sessionID, known)
    const type = each.type.slice("session.".length)
    if (type === "created" || type === "renamed" || (type === "execution.started" && !known.info)) {
      // It may have been removed since.
      const session = await bridge
        .call<HostSession>("session.get", { sessionID: data.sessionID })
        .catch(() => undefined)
      if (session) Object.assign(known, { info: toSession(session), agent: session.agent, model: session.model })
    }
    yield* ofSession(type, data, known) ?? (known.step ? ofStep(type, data, known, known.step) : [])
  }
}

function ofHost({ type, data }: BusEvent): Event[] {
  const { requestID, reply } = data as unknown as Data
  if (type === "permission.replied") return [event(type, { ...data, permissionID: requestID, response: reply })]
  if (type !== "permission.asked") return [event(type, data)]
  return [type, "permission.updated"].map((each) => event(each, toPermission(data as unknown as Check)))
}

function ofSession(type: string, data: Data, known: Known): Event[] | undefined {
  const { sessionID, error } = data
  const info = known.info ?? { id: sessionID, title: data.title }
  const status = (status: object): Event => event("session.status", { sessionID, status })
  const idle = [status({ type: "idle" }), event("session.idle", { sessionID })]
  const failed = (failure: Failure): Event[] => [
    event("session.error", { sessionID, error: toError(failure) }),
    ...idle,
  ]
  switch (type) {
    case "created":
    case "deleted":
      return [event(`session.${type}`, { sessionID, info })]
    case "renamed":
      return [event("session.updated", { sessionID, info })]
    case "execution.started":
      return [status({ type: "busy" })]
    case "execution.succeeded":
      return idle
    case "execution.failed":
    case "execution.interrupted":
      return failed(error ?? { type: "aborted", message: "the session was interrupted" })
    case "retry.scheduled":
      return [status({ type: "retry", attempt: data.attempt - 1, message: error?.message, next: data.at })]
    case "compaction.ended":
      return [event("session.compacted", { sessionID })]
    case "inbox.enqueued": {
      const said = toMessage({ ...data.item, ...data.item.payload }, known)
      if (!said) return []
      known.parentID = said.info.id
      return [event("message.updated", { sessionID, info: said.info }), ...said.parts.map((part) => partUpdated(part))]
    }
    case "step.started": {
      const { agent, model, assistantMessageID: id } = data
      const message = { id, type: "assistant", time: { created: Date.now() }, agent, model }
      Object.assign(known, { agent, model, step: { message, texts: new Map(), calls: new Map() } })
      const start = { ...partOf(sessionID, id, "step-start0"), type: "step-start" }
      return [event("message.updated", { sessionID, info: assistantInfo(message, known) }), partUpdated(start)]
    }
    default:
      return undefined
  }
}

const partUpdated = (part: { sessionID: string }, delta?: string): Event =>
  event("message.part.updated", { sessionID: part.sessionID, part, delta, time: Date.now() })

function ofStep(type: string, data: Data, known: Known, { message, texts, calls }: Step): Event[] {
  const { sessionID } = known
  const [kind = "", ...rest] = type.split(".")
  const phase = rest.join(".")
  if ((kind === "text" || kind === "reasoning") && phase !== "started") {
    const key = `${kind}${data.ordinal}`
    const text = phase === "ended" ? data.text : (texts.get(key) ?? "") + data.delta
    texts.set(key, text)
    const time = { start: message.time.created, end: phase === "ended" ? Date.now() : undefined }
    const part = { ...partOf(sessionID, message.id, key), type: kind, text, time }
    return [partUpdated(part, data.delta)]
  }
  if (kind === "tool") {
    const { id, name, input, content, metadata, error } = data
    if (phase === "input.started")
      calls.set(id, { id, name, time: { created: Date.now() }, state: { status: "pending", input: {} } })
    const call = calls.get(id)
    if (!call || phase === "input.delta" || phase === "input.ended") return []
    if (phase === "called") call.state = { status: "running", input }
    if (phase === "progress") call.state.metadata = metadata
    if (phase === "success" || phase === "failed") {
      call.time.completed = Date.now()
      call.state = { status: "ended", input: call.state.input, content, metadata, error }
    }
    const hasEdited = phase === "success" && (call.name === "write" || call.name === "edit")
    const edited = hasEdited
      ? [event("file.edited", { file: resolve(host.location.directory, String(call.state.input.path)) })]
      : []
    return [...edited, partUpdated(toolPart(sessionID, message.id, call))]
  }
  if (type !== "step.ended" && type !== "step.failed") return []
  known.step = undefined
  const { finish, cost, tokens, error } = data
  const info = assistantInfo(
    { ...message, finish, cost, tokens, error, time: { ...message.time, completed: Date.now() } },
    known,
  )
  const end = {
    ...partOf(sessionID, message.id, "step-finish0"),
    type: "step-finish",
    reason: info.finish,
    cost,
    tokens,
  }
  return [...(error ? [] : [partUpdated(end)]), event("message.updated", { sessionID, info })]
}
