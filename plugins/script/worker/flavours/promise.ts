// Plugins written against `@opencode/plugin`.
import { createContext } from "../context.ts"
import type { Callback, Plugin } from "../plugin.ts"
import { following } from "../task.ts"
import type { Flavour } from "./mod.ts"

/** Any object with a `then` is waited for, as `await` would. */
const settle = (returned: unknown): unknown =>
  typeof (returned as PromiseLike<unknown> | null | undefined)?.then === "function"
    ? Promise.resolve(returned)
    : returned

export function promiseFlavour(plugin: Plugin, setup: Callback): Flavour {
  let cleanup: unknown
  return {
    name: "promise",
    async start(options) {
      cleanup = await setup(createContext(plugin, options))
    },
    async stop() {
      if (typeof cleanup === "function") await (cleanup as Callback)()
    },
    lift: (call, signal) => call(signal && following(signal)),
    settle,
    settleScoped: (returned) => ({ value: settle(returned), close: async () => {} }),
    register: (begin) => begin(),
    stream(open, signal) {
      const reader = following(signal)
      const items = open(reader)[Symbol.asyncIterator]()
      // A generator's own `return` would queue behind the read under way, which may never end.
      const end = (): unknown => {
        reader.cancel()
        return items.return?.()
      }
      const iterator = { next: () => items.next(), return: end, [Symbol.asyncIterator]: (): unknown => iterator }
      return iterator
    },
  }
}
