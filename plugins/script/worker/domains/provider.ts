import type { Table } from "../drafts.ts"
import type { Callback } from "../plugin.ts"
import type { Domain } from "./mod.ts"

export interface Identified {
  id: string
}

export const byID = <T extends Identified>(entries: readonly T[]): Map<string, T> =>
  new Map(entries.map((entry) => [entry.id, entry]))

/** A table as a read-only `Map`, which fetches the whole table only to go through it. */
const asMap = (table: Table<Identified>): object => ({
  get: table.get,
  has: (id: string) => table.get(id) !== undefined,
  get size() {
    return table.list().length
  },
  keys: () => byID(table.list()).keys(),
  values: () => table.list().values(),
  entries: () => byID(table.list()).entries(),
  forEach: (visit: Callback) => byID(table.list()).forEach(visit),
  [Symbol.iterator]: () => byID(table.list()).entries(),
})

export const provider: Domain = {
  editor(drafts) {
    const providers = drafts.table<Identified>()
    const models = (id: string): Table<Identified> => drafts.table(["models", String(id)])
    const record = (info: Identified): object => ({
      provider: info,
      models: asMap(models(info.id)),
      get sourceConnection() {
        return drafts.ask("sourceConnection", info.id) ?? undefined
      },
    })
    return {
      list: () => providers.list().map(record),
      get(id: string) {
        const info = providers.get(id)
        return info && record(info)
      },
      add(definition: Identified & { info?: Identified }) {
        providers.add(definition)
        models(definition?.info?.id ?? "").markStale()
      },
      update: providers.update,
      remove(id: string) {
        providers.remove(id)
        models(id).markStale()
      },
      models: {
        set: (id: string, definitions: unknown) => drafts.call("models.set", { id, models: definitions }),
        update(id: string, modelID: string, edit: Callback) {
          if (!providers.get(id)) drafts.call("create", id)
          models(id).update(modelID, edit)
        },
        remove: (id: string, modelID: string) => models(id).remove(modelID),
      },
    }
  },
}
