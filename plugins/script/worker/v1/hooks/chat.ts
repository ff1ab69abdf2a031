// The hooks from a prompt to the model's answer.
import type { Hooks } from "@opencode-ai/plugin"
import type { Part } from "@opencode-ai/sdk"
import type { AnswerText, ModelRef, ModelRequest, PromptEvent } from "../../types.ts"
import type { Conversation as HostConversation, ModelCall as HostModelCall } from "../../types.ts"
import type { Bridge } from "../bridge.ts"
import { provider, toModel, type HostModel } from "../catalog.ts"
import { History, type Sent } from "../history.ts"
import { partOf, toPrompt, userInfo, type HostSession, type Place, type Prompt } from "../messages.ts"
import { inOrderOf } from "../names.ts"
import type { Attach } from "./mod.ts"

type ModelCall = Pick<HostModelCall, "sessionID" | "agent" | "model">

export type Conversation = Omit<HostConversation, "messages"> & { messages: Sent[] }

type Prompted = PromptEvent & { prompt: Prompt }

type Input = Parameters<NonNullable<Hooks["chat.params"]>>[0]

/** What several hooks are told of a model call. */
export async function inputOf(bridge: Bridge, call: ModelCall & { messages?: Sent[] }): Promise<Input> {
  const {
    sessionID,
    agent,
    model: { providerID, id },
  } = call
  // An event that was fired by hand may name no real model.
  const blank = { providerID, id, modelID: id, name: id, variants: [], cost: [], status: "active" as const }
  const limits = { limit: { context: 0, output: 0 }, capabilities: { tools: true, input: ["text"], output: ["text"] } }
  const model = toModel(await bridge.call<HostModel>("model.get", call.model).catch(() => ({ ...blank, ...limits })))
  const info = {
    id: providerID,
    name: providerID,
    source: "config" as const,
    env: [],
    options: model.options,
    models: { [id]: model },
  }
  const message = userInfo(call.messages?.findLast(({ role }) => role === "user")?.id ?? "", Date.now(), call)
  // The types have the provider under `info`, and OpenCode 1 passes it bare.
  return { sessionID, agent, model, provider: { ...info, info }, message }
}

/** Lets a hook edit a prompt as parts. */
async function editPrompt(
  bridge: Bridge,
  name: string,
  event: Prompted,
  run: (output: { parts: Part[] }) => Promise<void>,
): Promise<void> {
  const { sessionID, messageID, prompt } = event
  const files = (prompt.files ?? []).map(({ uri, name: filename }, at): Part => {
    const mime = /^data:([^;,]+)/.exec(uri)?.[1] ?? Bun.file(filename ?? uri).type
    return { ...partOf(sessionID, messageID, `file${at}`), type: "file", url: uri, filename, mime }
  })
  const parts: Part[] = [{ ...partOf(sessionID, messageID, "text0"), type: "text", text: prompt.text }, ...files]
  const given = toPrompt(parts)
  await bridge.inPlace(name, { parts }, "parts", run)
  const { text, files: edited = [] } = toPrompt(parts)
  const originals = new Map(prompt.files?.map((file) => [file.uri, file]))
  prompt.text = text
  if (Bun.deepEquals(edited, given.files)) return
  prompt.files = edited.map((file) => ({ ...originals.get(file.uri), ...file }))
}

export const command: Attach<"command.execute.before"> = (bridge, hook) =>
  bridge.hook("session.prompt", async (event: Prompted) => {
    const { sessionID, prompt } = event
    if (!prompt.command) return
    const input = { command: prompt.command.name, arguments: prompt.command.arguments, sessionID }
    await editPrompt(bridge, "command.execute.before", event, (output) => hook(input, output))
  })

/** The agent and the model that a session's next answer will have. */
export async function placeOf(bridge: Bridge, sessionID: string): Promise<Place> {
  // An event that was fired by hand belongs to no session.
  const session = await bridge.call<HostSession>("session.get", { sessionID }).catch(() => undefined)
  const agents = await bridge.data<{ id: string; model?: ModelRef }[]>("agent.list")
  const agent = agents.find(({ id }) => id === session?.agent) ?? agents[0]
  const model = session?.model ?? agent?.model ?? (await bridge.data<ModelRef | null>("model.default")) ?? undefined
  return { sessionID, agent: agent?.id, model }
}

export const message: Attach<"chat.message"> = (bridge, hook) =>
  bridge.hook("session.prompt", async (event: Prompted) => {
    const { sessionID, messageID } = event
    const place = await placeOf(bridge, sessionID)
    const message = userInfo(messageID, Date.now(), place)
    const input = {
      sessionID,
      messageID,
      agent: message.agent,
      model: { ...message.model },
      variant: place.model?.variant,
    }
    await editPrompt(bridge, "chat.message", event, (output) => hook(input, Object.assign(output, { message })))
    const { agent, model } = message
    if (agent !== input.agent) await bridge.call("session.switchAgent", { sessionID, agent })
    if (Bun.deepEquals(model, input.model)) return
    await bridge.call("session.switchModel", { sessionID, model: { providerID: model.providerID, id: model.modelID } })
  })

export const messages: Attach<"experimental.chat.messages.transform"> = async (bridge, hook) => {
  const history = new History(bridge)
  const transform = async (event: Conversation): Promise<void> => {
    const { sessionID, agent, model } = event
    event.messages = await history.edit(event.messages, { sessionID, agent, model }, (messages) =>
      bridge.inPlace("experimental.chat.messages.transform", { messages }, "messages", (output) => hook({}, output)),
    )
  }
  for (const name of ["session.context", "session.compaction"]) await bridge.hook(name, transform)
}

export const system: Attach<"experimental.chat.system.transform"> = (bridge, hook) =>
  bridge.hook("session.context", async (event: Conversation) => {
    const { sessionID, agent, model: named } = event
    const { model } = await inputOf(bridge, { sessionID, agent, model: named })
    const system = event.system.map(({ text }) => text)
    await bridge.inPlace("experimental.chat.system.transform", { system }, "system", (output) =>
      hook({ sessionID, model }, output),
    )
    event.system = system.map((text) => event.system.find((part) => part.text === text) ?? { type: "text", text })
  })

export const params: Attach<"chat.params"> = async (bridge, hook) => {
  const tune = async (event: Conversation): Promise<void> => {
    const { temperature, topP, topK, maxOutputTokens, ...options } = event.options
    const output = { temperature, topP, topK, maxOutputTokens, options }
    await hook(await inputOf(bridge, event), output as never)
    const { options: edited, ...sampling } = output
    event.options = inOrderOf(event.options, { ...edited, ...sampling })
  }
  for (const kind of ["context", "compaction", "title", "generate"]) await bridge.hook(`session.${kind}`, tune)
}

export const headers: Attach<"chat.headers"> = (bridge, hook) =>
  bridge.hook("session.model.request", async (event: ModelRequest) => {
    const output = { headers: {} }
    await hook(await inputOf(bridge, event), output)
    Object.assign(event.headers, output.headers)
  })

/** Titles are all that a small model is used for. */
export const smallModel: Attach<"experimental.provider.small_model"> = (bridge, hook) =>
  bridge.hook("session.title", async (event: Conversation) => {
    if (event.result !== undefined) return
    const output: { model?: ModelRef } = {}
    await hook({ provider: (await provider(bridge, event.model.providerID)) as never }, output as never)
    if (!output.model) return
    const prompt = [...event.system, ...event.messages.flatMap(({ content }) => content)]
      .map(({ text }) => text)
      .join("\n\n")
    const model = { providerID: output.model.providerID, id: output.model.id }
    event.result = (await bridge.call<{ text: string }>("generate.text", { prompt, model })).text
  })

export const textComplete: Attach<"experimental.text.complete"> = (bridge, hook) =>
  bridge.hook("session.experimental.text", async (event: AnswerText) => {
    const { id: partID, sessionID, messageID } = partOf(event.sessionID, event.messageID, `text${event.ordinal}`)
    const output = { text: event.text }
    await hook({ sessionID, messageID, partID }, output)
    event.text = output.text
  })
