import { noteRunningPlugin } from "../crash-file.ts"
import type { Plugin } from "../plugin.ts"
import { Cancellable } from "../task.ts"
import type { HostFunction } from "../values.ts"
import type { Domain } from "./mod.ts"

export interface BusEvent {
  type: string
  data: Record<string, unknown>
}

/** Events are pulled in batches, so a slow reader's backlog stays in the host, which bounds it. */
export async function* subscribe(
  plugin: Plugin,
  types: readonly string[] | undefined,
  reader: Cancellable,
): AsyncGenerator<BusEvent> {
  const pull = await plugin.call<HostFunction<null, BusEvent[]>>("event.subscribe", { types })
  let pulling: Cancellable | undefined
  reader.onCancel(() => pulling?.cancel())
  try {
    while (!reader.isCancelled) {
      pulling = new Cancellable()
      for (const each of await pull.call(null, pulling)) {
        noteRunningPlugin(plugin.number)
        if (!reader.isCancelled) yield each
      }
    }
  } catch (error) {
    if (!reader.isCancelled) throw error
  } finally {
    pull.release()
  }
}

export const event: Domain = {
  extend: (_, plugin) => ({
    subscribe(options?: { types?: readonly string[]; signal?: AbortSignal }) {
      plugin.call("declare", "event subscription").catch(() => {})
      return plugin.flavour.stream((reader) => subscribe(plugin, options?.types, reader), options?.signal)
    },
  }),
}
