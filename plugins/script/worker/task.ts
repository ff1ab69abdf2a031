// One call from the host, for as long as it is being served.
import { AsyncLocalStorage } from "node:async_hooks"
import type { Plugin } from "./plugin.ts"

/** Something that can be called off. An AbortController would cost more than a whole hook does. */
export class Cancellable {
  isCancelled = false
  private listeners: (() => void)[] | undefined
  private controller: AbortController | undefined

  onCancel(listener: () => void): void {
    if (this.isCancelled) listener()
    else (this.listeners ??= []).push(listener)
  }

  cancel(): void {
    this.isCancelled = true
    for (const listener of this.listeners?.splice(0) ?? []) listener()
  }

  get signal(): AbortSignal {
    if (!this.controller) {
      const controller = (this.controller = new AbortController())
      this.onCancel(() => controller.abort())
    }
    return this.controller.signal
  }
}

/** A caller that is cancelled when the signal aborts. */
export function following(signal: AbortSignal | undefined): Cancellable {
  const caller = new Cancellable()
  if (signal?.aborted) caller.cancel()
  signal?.addEventListener("abort", () => caller.cancel(), { once: true })
  return caller
}

export class Task extends Cancellable {
  /** Whose code is running. */
  plugin: Plugin | undefined
  /** How many hook chains the call is inside. It is 0 once answered, so that work left behind starts afresh. */
  depth = 0
  /** The session of a hook or a tool, and the flow that it is part of. */
  about: { sessionID?: unknown; kind?: unknown } | undefined
  /** Which hook of a crossing is running, and since when it has been waited for. */
  index = 0
  since = 0
  /** The `target` field of the answer. */
  note = ""

  progress(): { index: number; ms: number } {
    return { index: this.index, ms: Math.round(performance.now() - this.since) }
  }
}

export const tasks = new AsyncLocalStorage<Task>()

/** The call from which the running code descends. */
export const currentTask = (): Task | undefined => tasks.getStore()
