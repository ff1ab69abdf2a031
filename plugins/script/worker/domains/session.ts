import { HostError } from "../errors.ts"
import { Cancellable, currentTask, type Task } from "../task.ts"
import type { Domain } from "./mod.ts"

/**
 * A session is not idle until its hooks and tools return, so one that awaits `wait` for it would do so for ever.
 * It may also start the call and return without awaiting it. So the call fails only if the hook still runs after this long.
 */
const WAIT_LIMIT_MS = 2000

/** Whether the session's execution is waiting for this task. Prompts, titles and generations run beside it. */
function holdsUp(task: Task | undefined, sessionID: unknown): boolean {
  const about = task?.about
  if (!about || task.depth === 0 || about.sessionID !== sessionID) return false
  return about.kind !== "prompt" && about.kind !== "title" && about.kind !== "generate"
}

export const session: Domain = {
  extend: (members, plugin) => ({
    ...members,
    wait: (input?: { sessionID?: unknown }, options?: { signal?: AbortSignal }) =>
      plugin.flavour.lift(async (caller) => {
        const task = currentTask()
        if (!holdsUp(task, input?.sessionID)) return plugin.call("session.wait", input, caller)
        const waiting = new Cancellable()
        caller?.onCancel(() => waiting.cancel())
        const timer = setTimeout(() => holdsUp(task, input?.sessionID) && waiting.cancel(), WAIT_LIMIT_MS)
        try {
          return await plugin.call("session.wait", input, waiting)
        } catch (error) {
          if (!waiting.isCancelled || caller?.isCancelled) throw error
          throw new HostError({ type: "invalid", message: "a hook or tool cannot wait for its own session to be idle" })
        } finally {
          clearTimeout(timer)
        }
      }, options?.signal),
  }),
}
