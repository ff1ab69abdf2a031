// The client's calls on sessions.
import type { Part } from "@opencode-ai/sdk"
import type { Rule } from "../../types.ts"
import { HostError } from "../../errors.ts"
import type { Bridge } from "../bridge.ts"
import { placeOf } from "../hooks/chat.ts"
import { toMessage, toMessages, toPrompt, toSession, userInfo } from "../messages.ts"
import type { HostSession, Stored, WithParts } from "../messages.ts"
import { v2Action } from "../names.ts"
import type { Call, Routes } from "./mod.ts"
import { toast } from "./project.ts"

interface Choice {
  agent?: string
  model?: string | { providerID?: string; modelID?: string }
  variant?: string
  tools?: Record<string, boolean>
}

interface Prompting extends Choice {
  messageID?: string
  noReply?: boolean
  system?: string
  parts: Part[]
}

type Admitted = Pick<Stored, "id" | "type" | "time"> & { payload: object }

const asStored = ({ payload, ...item }: Admitted): Stored => ({ ...item, ...payload })

/** Reads pages, newest first, until there are no more or `isEnough` says so. */
async function pages<T>(
  bridge: Bridge,
  operation: string,
  query: object,
  isEnough?: (all: T[]) => boolean,
): Promise<T[]> {
  const all: T[] = []
  let cursor: string | undefined
  do {
    const limit = isEnough && !cursor ? 16 : 1000
    const page = await bridge.call<{ data: T[]; cursor: { next?: string } }>(operation, { ...query, limit, cursor })
    all.push(...page.data)
    cursor = page.cursor.next
  } while (cursor && !isEnough?.(all))
  return all
}

const sessions = (bridge: Bridge, query: object = {}): Promise<HostSession[]> => pages(bridge, "session.list", query)

/** v1 stores a prompt at once, so those that wait for their turn are listed too. */
async function messages(bridge: Bridge, sessionID: string, limit = Infinity): Promise<WithParts[]> {
  const waiting = await bridge.call<Admitted[]>("session.inbox.list", { sessionID })
  const isShown = ({ type }: Stored): boolean => type === "user" || type === "assistant"
  const isEnough = limit < Infinity ? (all: Stored[]) => all.filter(isShown).length > limit : undefined
  const stored = (await pages<Stored>(bridge, "session.messages", { sessionID }, isEnough)).reverse()
  const ids = new Set(stored.map(({ id }) => id))
  const all = [...stored, ...waiting.filter(({ id }) => !ids.has(id)).map(asStored)]
  return toMessages(all, await placeOf(bridge, sessionID)).slice(-limit)
}

/** In v1 these come with each prompt. Here they are the session's until they are changed again. */
async function choose(bridge: Bridge, sessionID: string, { agent, model, variant, tools }: Choice): Promise<void> {
  if (tools) {
    const session = await bridge.call<{ permissions?: Rule[] }>("session.get", { sessionID })
    // Turning a tool on takes back an earlier denial here, and overrules no rule of the agent's.
    const named = Object.keys(tools).map(v2Action)
    const isNamed = (rule: Rule): boolean =>
      rule.resource === "*" && rule.effect === "deny" && named.includes(rule.action)
    const denied = Object.keys(tools)
      .filter((tool) => !tools[tool])
      .map((tool) => ({ action: v2Action(tool), resource: "*", effect: "deny" }))
    await bridge.call("session.update", {
      sessionID,
      permissions: [...(session.permissions ?? []).filter((rule) => !isNamed(rule)), ...denied],
    })
  }
  if (!agent && !model) return
  const now = await placeOf(bridge, sessionID)
  if (agent && agent !== now.agent) await bridge.call("session.switchAgent", { sessionID, agent })
  const [providerID, id] = typeof model === "string" ? model.split(/\/(.*)/) : [model?.providerID, model?.modelID]
  const isSame =
    providerID === now.model?.providerID && id === now.model?.id && (!variant || variant === now.model?.variant)
  if (providerID && id && !isSame)
    await bridge.call("session.switchModel", { sessionID, model: { providerID, id, variant } })
}

async function prompt({ bridge, path: [sessionID], body }: Call<Prompting>): Promise<WithParts | undefined> {
  const { parts, noReply, messageID, system } = body
  if (!Array.isArray(parts)) throw new HostError({ type: "invalid", message: "body.parts: expected a list of parts" })
  const odd = parts.find(({ type }) => type !== "text" && type !== "file")
  if (odd)
    throw new HostError({ type: "invalid", message: `body.parts: hookyard takes text and files, not "${odd.type}"` })
  const shown = parts.flatMap((part) => (part.type === "text" && part.ignored ? [part.text] : []))
  for (const message of shown) await toast(bridge, { message, variant: "info", sessionID })
  const place = await placeOf(bridge, sessionID)
  if (shown.length === parts.length) return { info: userInfo(messageID ?? "", Date.now(), place), parts }
  await choose(bridge, sessionID, body)
  if (system) await bridge.call("session.synthetic", { sessionID, text: system, resume: false })
  const admitted = await bridge.call<Admitted>("session.prompt", {
    sessionID,
    id: messageID,
    resume: !noReply,
    ...toPrompt(parts),
  })
  return toMessage(asStored(admitted), place)
}

/** The last message once the session is idle. Code that the session is waiting for gets the last one so far. */
async function reply(bridge: Bridge, sessionID: string): Promise<WithParts | undefined> {
  if (bridge.holds(sessionID)) return (await messages(bridge, sessionID, 1))[0]
  await bridge.call("session.wait", { sessionID })
  const [last] = await messages(bridge, sessionID, 1)
  if (last?.info.role === "assistant") return last
  // A turn that failed before its first step left no answer to carry the error.
  const [end] = await bridge.data<Stored[]>("session.messages", { sessionID, limit: 1 })
  if (end?.error) throw new Error(end.error.message)
  return last
}

const get = async ({ bridge, path: [sessionID] }: Call): Promise<object> =>
  toSession(await bridge.call("session.get", { sessionID }))

export const sessionRoutes: Routes = {
  "GET /session": async ({ bridge }) => (await sessions(bridge)).map(toSession),
  "POST /session": async ({ bridge, body: { parentID, title } }: Call<HostSession>) =>
    toSession(await bridge.call("session.create", { parentID, title })),
  "GET /session/status": async ({ bridge }) =>
    Object.fromEntries(
      (await sessions(bridge)).filter(({ time }) => time.busy).map(({ id }) => [id, { type: "busy" }]),
    ),
  "GET /session/*": get,
  async "PATCH /session/*"(call: Call<HostSession>) {
    await call.bridge.call("session.update", { sessionID: call.path[0], title: call.body.title })
    return get(call as Call)
  },
  "DELETE /session/*": ({ bridge, path: [sessionID] }) => bridge.call("session.remove", { sessionID }).then(() => true),
  "GET /session/*/children": async ({ bridge, path: [parentID] }) =>
    (await sessions(bridge, { parentID })).map(toSession),
  "POST /session/*/abort": ({ bridge, path: [sessionID] }) =>
    bridge.call("session.interrupt", { sessionID }).then(() => true),
  "GET /session/*/message": ({ bridge, path: [sessionID], query }) =>
    messages(bridge, sessionID, Number(query.get("limit")) || Infinity),
  async "GET /session/*/message/*"({ bridge, path: [sessionID, id] }) {
    const found = (await messages(bridge, sessionID)).find(({ info }) => info.id === id)
    if (!found) throw new HostError({ type: "not_found", message: `there is no message "${id}"` })
    return found
  },
  async "POST /session/*/message"(call: Call<Prompting>) {
    const said = await prompt(call)
    return call.body.noReply ? said : reply(call.bridge, call.path[0])
  },
  "POST /session/*/prompt_async": async (call: Call<Prompting>) => void (await prompt(call)),
  async "POST /session/*/command"({
    bridge,
    path: [sessionID],
    body,
  }: Call<Choice & { command: string; arguments?: string }>) {
    await choose(bridge, sessionID, body)
    await bridge.call("session.command", { sessionID, name: body.command, text: body.arguments ?? "" })
    return reply(bridge, sessionID)
  },
  async "POST /session/*/summarize"({ bridge, path: [sessionID] }) {
    await bridge.call("session.compact", { sessionID })
    await reply(bridge, sessionID)
    return true
  },
  "POST /session/*/permissions/*": ({ bridge, path: [, requestID], body }: Call<{ response: string }>) =>
    bridge.call("permission.reply", { requestID, decision: body.response }).then(() => true),
}
