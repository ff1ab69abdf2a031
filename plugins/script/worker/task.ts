// One call from the host, for as long as it is being served.
import { AsyncLocalStorage } from "node:async_hooks"
import type { ReceivedValues } from "./derived.ts"
import type { Plugin } from "./plugin.ts"
import type { HookProgress } from "./types.ts"

/** Work that can be cancelled. It makes an AbortController only on demand, since one costs more than a whole hook. */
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
  /** How many hook chains the call is inside. It is 0 once answered, since work that goes on is in no chain. */
  depth = 0
  /** The session of a hook or a tool, and the flow that it is part of. */
  about: { sessionID?: unknown; kind?: unknown } | undefined
  /** Which hook of a crossing is running, and since when it has been waited for. */
  index = 0
  since = 0
  /** The nanoseconds that each hook took, if the host asked for them. They are the `target` field of the answer. */
  times = ""
  /** The JSON of the input, for a call of a function. */
  inputText = ""
  /** It is there while a tool runs. */
  received: ReceivedValues | undefined

  constructor(readonly id: number) {
    super()
  }

  progress(): HookProgress {
    return { index: this.index, ms: Math.round(performance.now() - this.since) }
  }
}

export const tasks = new AsyncLocalStorage<Task>()

/** The call from which the running code descends. */
export const currentTask = (): Task | undefined => tasks.getStore()
