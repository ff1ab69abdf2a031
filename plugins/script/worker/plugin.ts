// One plugin in this worker, and what the parts of its context are built from.
import { dirname } from "node:path"
import { noteRunningPlugin } from "./shared-file.ts"
import { withStack } from "./errors.ts"
import type { Flavour } from "./flavours/mod.ts"
import { call } from "./link.ts"
import type { Cancellable, Task } from "./task.ts"
import type { UnknownHook } from "./types.ts"
import { Export, type HostFunction } from "./values.ts"

/** A function that a plugin wrote. It returns a value, a Promise or an Effect, as its flavour has it. */
export type Callback = (...parameters: unknown[]) => unknown

/** The host function behind each function that `expose` made. */
const exposed = new WeakMap<object, HostFunction>()

export class Plugin {
  flavour!: Flavour
  /** True once its stop has begun. The hooks that the worker itself keeps for it, such as those of aisdk, then end. */
  isStopped = false
  private readonly reported = new Set<string>()

  constructor(
    readonly number: number,
    readonly entry: string,
    public id: string,
  ) {}

  /** Notes that the plugin's code is about to run. */
  enter(task: Task): void {
    task.plugin = this
    noteRunningPlugin(this.number)
  }

  async start(options: Record<string, unknown>, task: Task): Promise<void> {
    this.enter(task)
    await this.flavour.start(options, task).catch((error: unknown) => Promise.reject(withStack(error)))
  }

  async stop(task: Task): Promise<void> {
    this.enter(task)
    this.isStopped = true
    await this.flavour.stop().catch((error: unknown) => Promise.reject(withStack(error)))
  }

  /** Calls one of the host's operations. */
  call<T>(operation: string, input: unknown = {}, caller?: Cancellable): Promise<T> {
    return call(operation, this.number, input, caller)
  }

  /** Reports a problem that does not stop the plugin. */
  warn(problem: string): void {
    this.reportOnce("warn", problem)
  }

  /** Reports a part of the plugin that is invalid. A new version with such a part does not replace a sound one. */
  reportDefect(defect: string): void {
    this.reportOnce("defect", defect)
  }

  /** Reports a hook that does not exist. The host judges whether it is a misspelling of one that does. */
  reportUnknownHook(hook: UnknownHook): void {
    this.call("unknownHook", hook).catch(() => {})
  }

  private reportOnce(method: "warn" | "defect", problem: string): void {
    if (this.reported.has(problem)) return
    this.reported.add(problem)
    this.call(method, problem).catch(() => {})
  }

  /** Loads a package as the plugin's own code would get it: its own copy, or else the host's. */
  require<T>(specifier: string): T {
    return import.meta.require(Bun.resolveSync(specifier, dirname(this.entry))) as T
  }

  /**
   * Makes a plugin's function one that the host can call. By default it gets the input and `{ signal }`.
   * A value that is not a function is returned unchanged, and the host reports it.
   */
  export<Input>(callback: unknown, run?: (callback: Callback, input: Input, task: Task) => unknown): unknown {
    if (typeof callback !== "function") return callback
    const usual = (_: Callback, input: Input, task: Task): unknown =>
      this.flavour.settle((callback as Callback)(input, signalOf(task)), task)
    return (
      exposed.get(callback) ??
      new Export<Input>(this, (input, task) => (run ?? usual)(callback as Callback, input, task))
    )
  }

  /** A copy of `value` in which the host can call the named methods. They keep `value` as their `this`. */
  exportFields(value: unknown, ...names: string[]): unknown {
    if (typeof value !== "object" || value === null) return value
    const fields = value as Record<string, unknown>
    const bound = (method: unknown): unknown =>
      typeof method === "function" && !exposed.has(method) ? method.bind(value) : method
    return { ...fields, ...Object.fromEntries(names.map((name) => [name, this.export(bound(fields[name]))])) }
  }

  /** Makes a host function one that the plugin can call. If it comes back to `export`, the host gets its own. */
  expose(target: HostFunction, toInput: Callback = (input) => input): Callback {
    const callback: Callback = (...parameters) =>
      this.flavour.lift((caller) => target.call(toInput(...parameters), caller))
    exposed.set(callback, target)
    return callback
  }

  /** Sends a hook or a transform to the host, and gives its registration in the plugin's flavour. */
  register(kind: "hook" | "transform", offer: { name: string; function: Export; provider?: string }): unknown {
    return this.flavour.register(async () => {
      const dispose = await this.call<HostFunction | undefined>(kind, offer)
      return { dispose: async () => void (await dispose?.call(null)) }
    })
  }
}

const signalOf = (task: Task): { readonly signal: AbortSignal } => ({
  get signal() {
    return task.signal
  },
})

/** Continues with `next` at once if `value` is no Promise, which spares most hooks a turn of the microtask queue. */
export const andThen = <T, U>(value: T | Promise<T>, next: (value: T) => U): U | Promise<U> =>
  value instanceof Promise ? value.then(next) : next(value)
