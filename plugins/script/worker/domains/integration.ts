import type { Callback, Plugin } from "../plugin.ts"
import type { Task } from "../task.ts"
import type { Domain } from "./mod.ts"

interface Authorization {
  mode?: unknown
  callback?: unknown
}

/** The scope of `authorize` stays open until the host calls `close`, when the attempt has ended. */
async function authorize(plugin: Plugin, begin: () => unknown, task: Task): Promise<unknown> {
  const { value, close } = plugin.flavour.settleScoped(begin(), task)
  try {
    const authorization = (await value) as Authorization
    let { callback } = authorization
    if (authorization.mode === "auto" && callback !== undefined && typeof callback !== "function") {
      const outcome = callback
      // It may fail before the host asks for it, which is no unhandled rejection.
      if (outcome instanceof Promise) outcome.catch(() => {})
      callback = () => outcome
    }
    return plugin.exportFields({ ...authorization, callback, close }, "callback", "submit", "close")
  } catch (error) {
    await close()
    throw error
  }
}

export const integration: Domain = {
  editor(drafts, plugin) {
    const { list, get, update } = drafts.table()
    return {
      list,
      get,
      update,
      remove: (integrationID: string) => drafts.call("remove", { integrationID }),
      method: {
        list: (integrationID: string) => drafts.ask("method.list", { integrationID }),
        update(registration: { authorize?: unknown }) {
          const run = (begin: Callback, answer: unknown, task: Task): unknown =>
            authorize(plugin, () => begin.call(registration, answer), task)
          const exported = plugin.exportFields(registration, "refresh", "revoke", "label") as object
          drafts.call("method.update", { ...exported, authorize: plugin.export(registration.authorize, run) })
        },
        remove: (integrationID: string, method: unknown) => drafts.call("method.remove", { integrationID, method }),
      },
    }
  },
}
