// The hooks that serve a provider: its sign-in methods, what its calls are sent with, and its models.
import type { AuthHook, AuthOAuthResult } from "@opencode-ai/plugin"
import type { Auth, Model } from "@opencode-ai/sdk"
import { subscribe } from "../../domains/event.ts"
import { describe } from "../../errors.ts"
import { following } from "../../task.ts"
import { IS_KEY, authOf, fromModel, provider as providerNamed, toCredential, type HostModel } from "../catalog.ts"
import type { Fields } from "../names.ts"
import type { Attach } from "./mod.ts"

type Method = AuthHook["methods"][number]

/** What a loader may return that a model call uses. */
interface Loaded {
  apiKey?: string
  baseURL?: string
  headers?: Record<string, string>
  fetch?: (url: string, init: RequestInit) => Promise<Response>
}

const formOf = ({ prompts }: Method): object[] | undefined =>
  prompts?.map(({ key, message, when, ...prompt }) => ({
    key,
    type: "string",
    title: message,
    when: when && [when],
    ...(prompt.type === "text"
      ? { placeholder: prompt.placeholder }
      : { options: prompt.options.map(({ label, value, hint }) => ({ label, value, description: hint })) }),
  }))

function toToken(outcome: Fields): object {
  if (outcome.type !== "success") throw new Error(String(outcome.error ?? "the sign-in failed"))
  const { type, key, metadata, ...token } = toCredential(outcome)
  return {
    type: "oauth",
    ...(type === "key"
      ? { access: key, expires: 0, metadata: { ...metadata, [IS_KEY]: true } }
      : { ...token, metadata }),
  }
}

/** A key that the plugin's code makes is a sign-in that needs no browser. */
function toMethod(method: Method, index: number): object {
  const { label } = method
  if (!method.authorize) return { method: { type: "key", label, form: formOf(method) } }
  const authorize = async (answer: Record<string, string>): Promise<object> => {
    for (const prompt of method.prompts ?? []) {
      const given = answer[prompt.key]
      const problem = prompt.type === "text" && given !== undefined && prompt.validate?.(given)
      if (problem) throw new Error(`${prompt.key}: ${problem}`)
    }
    const begun = (await method.authorize?.(answer)) as AuthOAuthResult
    if (method.type === "api") return { mode: "auto", url: "", callback: () => toToken(begun) }
    const callback = async (code: string): Promise<object> => toToken(await begun.callback(code))
    return { mode: begun.method, url: begun.url, instructions: begun.instructions, callback }
  }
  return { method: { type: "oauth", id: String(index), label, form: formOf(method) }, authorize }
}

export const auth: Attach<"auth"> = async (bridge, { provider: id, methods = [], loader }) => {
  await bridge.context.integration.transform((editor: { method: { update(method: object): void } }) => {
    for (const [index, method] of methods.entries())
      editor.method.update({ integrationID: id, ...toMethod(method, index) })
  })
  if (!loader) return
  let last: { connection: string; loaded: Promise<Loaded | null> } | undefined
  // The loader runs at the first call with each stored credential.
  const load = async (): Promise<Loaded> => {
    const connection = (await bridge.call<{ id?: string } | null>("integration.connection.active", id))?.id
    if (!connection) return {}
    if (last?.connection !== connection) {
      const loaded = providerNamed(bridge, id).then((info) => loader(() => authOf(bridge, id) as Promise<Auth>, info))
      loaded.catch(() => (last = undefined))
      last = { connection, loaded }
    }
    return (await last.loaded) ?? {}
  }
  const route = async (event: { baseURL?: string; headers: object }): Promise<void> => {
    const { baseURL = event.baseURL, headers } = await load()
    Object.assign(event, { baseURL, headers: { ...event.headers, ...headers } })
  }
  const send = async (event: { request: Request; fetch?: Loaded["fetch"] }): Promise<void> => {
    const { apiKey, fetch } = await load()
    if (apiKey !== undefined) authorise(event.request.headers, apiKey)
    if (fetch) event.fetch = fetch
  }
  await bridge.hook("session.model.request", route, id)
  await bridge.hook("session.http.request", send, id)
}

function authorise(headers: Headers, key: string): void {
  for (const name of ["authorization", "x-api-key"]) headers.delete(name)
  if (key && headers.has("anthropic-version")) headers.set("x-api-key", key)
  else if (key) headers.set("authorization", `Bearer ${key}`)
}

interface ModelEditor {
  models: {
    update(id: string, modelID: string, edit: (draft: HostModel) => void): void
    remove(id: string, modelID: string): void
  }
}

export const provider: Attach<"provider"> = async (bridge, hook) => {
  const { id } = hook
  if (!hook.models) return
  /** The models that others define, as they were before this hook changed them. */
  const given: Record<string, Model> = {}
  let models: Record<string, Partial<Model>> = {}
  const refresh = async (): Promise<void> => {
    const [info, auth] = await Promise.all([providerNamed(bridge, id), authOf(bridge, id)])
    const found = Object.entries(info.models).filter(([modelID]) => !(modelID in given || modelID in models))
    const known = { ...given, ...Object.fromEntries(found) }
    models = ((await hook.models?.(structuredClone({ ...info, models: known }) as never, { auth })) ?? known) as never
    Object.assign(given, known)
  }
  const edit = (editor: ModelEditor): void => {
    for (const modelID of Object.keys(given)) if (!(modelID in models)) editor.models.remove(id, modelID)
    for (const [modelID, model] of Object.entries(models)) {
      if (!Bun.deepEquals(model, given[modelID])) editor.models.update(id, modelID, (draft) => fromModel(model, draft))
    }
  }
  await bridge.inSetup(refresh)
  await bridge.context.provider.transform(edit)
  const follow = async (): Promise<void> => {
    for await (const { data } of subscribe(bridge.plugin, ["credential.switched"], following(bridge.stopping.signal))) {
      if (data.integrationID === id) await refresh().then(bridge.context.provider.reload).catch(report)
    }
  }
  const report = (error: unknown): void =>
    console.error(`the models of provider "${id}" are out of date: ${describe(error)}`)
  follow().catch(report)
}
