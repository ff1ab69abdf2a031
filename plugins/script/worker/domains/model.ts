import type { Drafts, Table } from "../drafts.ts"
import type { Callback } from "../plugin.ts"
import type { Domain } from "./mod.ts"
import { byID, type Identified } from "./provider.ts"

/** What the provider transforms left. A provider's models are fetched when they are first looked at. */
function fetchSources(drafts: Drafts): Map<string, object> {
  const withModels = (source: { provider: Identified }): [string, object] => {
    const { id } = source.provider
    let models: Map<string, Identified> | undefined
    const get = (): unknown => (models ??= byID(drafts.ask<Identified[]>("definitions", id)))
    return [id, Object.defineProperty(source, "models", { enumerable: true, get })]
  }
  return new Map(drafts.ask<{ provider: Identified }[]>("sources").map(withModels))
}

export const model: Domain = {
  editor(drafts) {
    const tables = new Map<string, Table<unknown>>()
    const of = (providerID: string): Table<unknown> =>
      tables.getOrInsertComputed(providerID, () => drafts.table(["models", String(providerID)]))
    const chosen = drafts.choice("default")
    let fetched: Map<string, object> | undefined
    const sources = (): Map<string, object> => (fetched ??= fetchSources(drafts))
    return {
      list: (providerID?: string) =>
        providerID === undefined
          ? drafts.ask<string[]>("available").flatMap((id) => of(id).list())
          : of(providerID).list(),
      get: (providerID: string, modelID: string) => of(providerID).get(modelID),
      update: (providerID: string, modelID: string, edit: Callback) => of(providerID).update(modelID, edit),
      remove: (providerID: string, modelID: string) => of(providerID).remove(modelID),
      default: { get: chosen.get, set: (providerID: string, modelID: string) => chosen.set({ providerID, modelID }) },
      provider: { list: () => [...sources().values()], get: (providerID: string) => sources().get(providerID) },
    }
  },
}
