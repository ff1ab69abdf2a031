// Providers, models and credentials in v1's shapes.
import type { Auth, Model, Provider } from "@opencode-ai/sdk"
import type { ModelRef } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import type { Fields } from "./names.ts"

interface Settings {
  name: string
  package?: string
  settings?: Fields
  headers?: Record<string, string>
}

export interface HostModel extends ModelRef, Settings {
  modelID: string
  capabilities: { tools: boolean; input: string[]; output: string[]; temperature?: boolean }
  variants: unknown[]
  cost: Pick<Model["cost"], "input" | "output" | "cache">[]
  limit: Model["limit"]
  status: Model["status"]
}

export interface HostProvider extends Settings {
  id: string
}

type Modalities = Model["capabilities"]["input"]

const modalities = (kinds: string[]): Modalities =>
  Object.fromEntries(
    ["text", "audio", "image", "video", "pdf"].map((kind) => [kind, kinds.includes(kind)]),
  ) as Modalities

export function toModel(model: HostModel): Model {
  const { id, providerID, name, limit, status, settings = {}, headers = {} } = model
  const { tools, input, output, temperature = true } = model.capabilities
  const npm = model.package?.replace("@opencode/ai/providers/", "@ai-sdk/") ?? ""
  return {
    id,
    providerID,
    name,
    limit,
    status,
    headers,
    api: { id: model.modelID, url: String(settings.baseURL ?? ""), npm },
    capabilities: {
      temperature,
      reasoning: model.variants.length > 0,
      attachment: input.some((kind) => kind !== "text"),
      toolcall: tools,
      input: modalities(input),
      output: modalities(output),
    },
    cost: model.cost[0] ?? { input: 0, output: 0, cache: { read: 0, write: 0 } },
    options: settings,
  }
}

/** Writes what a v1 model says into a draft. Plugins leave out much of what the type requires. */
export function fromModel(model: Partial<Model>, draft: HostModel): void {
  const { api, capabilities, cost, options, headers } = model
  const kinds = (given: Modalities): string[] => Object.keys(given).filter((kind) => given[kind as keyof Modalities])
  draft.name = model.name ?? draft.name
  draft.status = model.status ?? draft.status
  draft.modelID = api?.id ?? draft.modelID
  draft.package = api?.npm || draft.package
  draft.limit = { ...draft.limit, ...model.limit }
  draft.settings = { ...draft.settings, ...options, ...(api?.url && { baseURL: api.url }) }
  draft.headers = { ...draft.headers, ...headers }
  draft.capabilities.tools = capabilities?.toolcall ?? draft.capabilities.tools
  if (capabilities?.input) draft.capabilities.input = kinds(capabilities.input)
  if (capabilities?.output) draft.capabilities.output = kinds(capabilities.output)
  if (cost) draft.cost = [{ input: cost.input, output: cost.output, cache: cost.cache ?? { read: 0, write: 0 } }]
}

const toProvider = ({ id, name, settings = {} }: HostProvider, models: HostModel[]): Provider => ({
  id,
  name,
  source: "config",
  env: [],
  options: settings,
  models: Object.fromEntries(models.map((model) => [model.id, toModel(model)])),
})

/** The providers that can be used. */
export async function providers(bridge: Bridge): Promise<Provider[]> {
  const models = Map.groupBy(await bridge.data<HostModel[]>("model.list"), (model) => model.providerID)
  return (await bridge.data<HostProvider[]>("provider.list")).map((each) => toProvider(each, models.get(each.id) ?? []))
}

/** One provider. It is empty if nothing has defined it yet. */
export async function provider(bridge: Bridge, id: string): Promise<Provider> {
  const found = await bridge.data<HostProvider>("provider.get", { providerID: id }).catch(() => ({ id, name: id }))
  return toProvider(found, await bridge.call<HostModel[]>("provider.models", { providerID: id }))
}

export interface Credential {
  type: string
  key?: string
  access?: string
  refresh?: string
  expires?: number
  metadata?: Fields
}

/** Marks a token that a sign-in gave as an API key, since a sign-in can store only tokens. */
export const IS_KEY = "isKey"

/** The credential in use for a provider. */
export async function authOf(bridge: Bridge, id: string): Promise<Auth | undefined> {
  const connection = await bridge.call<{ type: string } | null>("integration.connection.active", id)
  if (connection?.type !== "credential") return undefined
  const credential = await bridge.call<Credential | null>("integration.connection.resolve", connection)
  const { type, key, access = "", refresh = "", expires = 0, metadata } = credential ?? {}
  const { [IS_KEY]: isKey, ...rest } = metadata ?? {}
  if (type === "key" || isKey) return { type: "api", key: key ?? access, metadata: rest as Record<string, string> }
  return type === "oauth" ? { ...rest, type, access, refresh, expires } : undefined
}

export function toCredential({ type: _, provider: __, key, access, refresh, expires, ...rest }: Fields): Credential {
  if (typeof key === "string") return { type: "key", key, metadata: rest.metadata as Fields | undefined }
  const token = { access: String(access ?? ""), refresh: String(refresh ?? "") }
  return { type: "oauth", ...token, expires: Math.max(Math.floor(Number(expires ?? 0)), 0), metadata: rest }
}
