import { countEventsInHand, noteRunningPlugin } from "../shared-file.ts"
import type { Plugin } from "../plugin.ts"
import { Cancellable } from "../task.ts"
import type { HostFunction } from "../values.ts"
import type { Domain } from "./mod.ts"

export interface BusEvent {
  type: string
  data: Record<string, unknown>
}

/**
 * Events are pulled in batches, so a slow reader's backlog stays in the host, which bounds it.
 * The next pull tells the host that the last batch has been handled, which a stop waits for.
 */
export async function* subscribe(
  plugin: Plugin,
  types: readonly string[] | undefined,
  reader: Cancellable,
): AsyncGenerator<BusEvent> {
  const pull = await plugin.call<HostFunction<null, BusEvent[]>>("event.subscribe", { types })
  let pulling: Cancellable | undefined
  reader.onCancel(() => {
    pulling?.cancel()
    // The generator may never be resumed, and a stop would wait for a subscription that is left open.
    pull.release()
  })
  let isInHand = false
  const setInHand = (now: boolean): void => {
    if (now !== isInHand) countEventsInHand(now ? 1 : -1)
    isInHand = now
  }
  reader.onCancel(() => setInHand(false))
  try {
    while (!reader.isCancelled) {
      pulling = new Cancellable()
      for (const each of await pull.call(null, pulling)) {
        if (reader.isCancelled) return
        noteRunningPlugin(plugin.number)
        setInHand(true)
        yield each
      }
      setInHand(false)
    }
  } catch (error) {
    if (!reader.isCancelled) throw error
  } finally {
    setInHand(false)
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
