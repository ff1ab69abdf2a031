// A plugin's flavour is how it does asynchronous work: with Promises or with Effects. Both get the same context.
import type { Plugin } from "../plugin.ts"
import type { Cancellable, Task } from "../task.ts"
import { effectFlavour } from "./effect.ts"
import { promiseFlavour } from "./promise.ts"

export interface Disposable {
  dispose(): Promise<void>
}

export interface Flavour {
  readonly name: string
  start(options: Record<string, unknown>, task: Task): Promise<void>
  stop(): Promise<void>
  /** A call to the host, as the plugin expects it. */
  lift<T>(call: (caller?: Cancellable) => Promise<T>, signal?: AbortSignal): unknown
  /** Runs what one of the plugin's functions returned. Gives its value, at once if possible, or a Promise of it. */
  settle(returned: unknown, task: Cancellable): unknown
  /** Like `settle`, in a scope of its own that stays open until `close` is called. */
  settleScoped(returned: unknown, task: Cancellable): { value: unknown; close(): Promise<void> }
  /** A registration, as the plugin expects it. Other members than `dispose` are kept. */
  register(begin: () => Promise<Disposable>): unknown
  /** A stream, as the plugin expects it. `open` must end its iterable when the reader is cancelled. */
  stream<T>(open: (reader: Cancellable) => AsyncIterable<T>, signal?: AbortSignal): unknown
}

/** Sets the plugin's id and flavour from what its module exports. */
export async function recognise(
  plugin: Plugin,
  module: Record<string, unknown>,
  sources: Record<string, string>,
): Promise<void> {
  const definition = module.default as { id?: unknown; effect?: unknown; setup?: unknown } | null | undefined
  if (typeof definition?.effect === "function")
    plugin.flavour = effectFlavour(plugin, definition.effect.bind(definition))
  else if (typeof definition?.setup === "function")
    plugin.flavour = promiseFlavour(plugin, definition.setup.bind(definition))
  else return (await import("../v1/mod.ts")).recogniseV1(plugin, module, sources)
  if (typeof definition.id !== "string" || !definition.id)
    throw new Error("its definition needs an id, which is a string")
  plugin.id = definition.id
}
