// What the parts of the v1 adapter share: one plugin's context, and the reporting of its problems.
import type { Members } from "../context.ts"
import type { Plugin } from "../plugin.ts"
import { currentTask, type Task } from "../task.ts"

interface Domain {
  hook(name: string, handler: (event: never) => unknown, scope?: { providerID: string }): Promise<unknown>
  transform(edit: (editor: never) => void): Promise<unknown>
  reload(): Promise<void>
}

/** The part of the Promise context that is more than a call of an operation. */
export interface Context extends Record<
  "tool" | "shell" | "permission" | "session" | "integration" | "provider",
  Domain
> {
  options: Members
}

export class Bridge {
  readonly stopping = new AbortController()
  readonly hasStarted = Promise.withResolvers<void>()
  private readonly setup = currentTask()
  private isInSetup = false
  private ready: Promise<unknown> | undefined
  /** The session that waits for each call of the host. */
  private readonly held = new WeakMap<Task, string>()

  constructor(
    readonly plugin: Plugin,
    readonly context: Context,
    private readonly sources: Record<string, string>,
  ) {}

  call<T>(operation: string, input?: unknown): Promise<T> {
    return this.plugin.call(operation, input)
  }

  /** The `data` of an operation's answer. */
  async data<T>(operation: string, input?: unknown): Promise<T> {
    return (await this.call<{ data: T }>(operation, input)).data
  }

  /** Registers a v2 hook, by its whole name. */
  hook<Event>(name: string, handler: (event: Event) => Promise<void>, providerID?: string): Promise<unknown> {
    const [domain, ...rest] = name.split(".") as ["session", ...string[]]
    const holding = (event: Event): Promise<void> =>
      this.holding((event as { sessionID?: string }).sessionID, () => handler(event))
    const scope = providerID ? { providerID } : undefined
    return this.context[domain].hook(rest.join("."), name === "session.prompt" ? handler : holding, scope)
  }

  /** Runs code that a session's turn waits for. */
  async holding<T>(sessionID: string | undefined, work: () => Promise<T>): Promise<T> {
    const task = currentTask()
    if (!task || !sessionID) return work()
    this.held.set(task, sessionID)
    return work().finally(() => this.held.delete(task))
  }

  /** Whether the running code would wait for itself if it waited for this session. */
  holds(sessionID: string): boolean {
    const task = currentTask()
    return this.isInSetup || (task !== undefined && this.held.get(task) === sessionID)
  }

  /** Runs the plugin's code that setup waits for. */
  async inSetup<T>(work: () => T): Promise<Awaited<T>> {
    this.isInSetup = true
    try {
      return await work()
    } finally {
      this.isInSetup = false
    }
  }

  /** Holds back what setup left running until every plugin has started, as OpenCode 1 does. */
  async admission(): Promise<void> {
    if (this.isInSetup || currentTask() !== this.setup) return
    await (this.ready ??= this.hasStarted.promise.then(() => this.call("plugin.ready")))
  }

  /** Reports a problem, at the first line of code that has `search`. */
  warn(search: string | RegExp, problem: string): void {
    this.plugin.warn(`${this.placeOf(search)}: ${problem}`)
  }

  /** Reports an invalid hook or definition, at the first line of code that has `search`. */
  reportDefect(search: string, defect: string): void {
    this.plugin.reportDefect(`${this.placeOf(search)}: ${defect}`)
  }

  /** The file and number of the first line of code that has `search`, or else the plugin's entry file. */
  placeOf(search: string | RegExp): string {
    const pattern = typeof search === "string" ? new RegExp(`(?<![\\w.])${RegExp.escape(search)}(?![\\w.])`) : search
    const isMatch = (line: string): boolean => pattern.test(line) && !/^\s*(\/[/*]|\*|import\b)/.test(line)
    for (const [file, text] of Object.entries(this.sources)) {
      const line = text.split("\n").findIndex(isMatch)
      if (line >= 0) return `${file}:${line + 1}`
    }
    return this.plugin.entry
  }

  /** Runs a hook that must edit `output[field]` in place, and says so if it put something else there. */
  async inPlace<Output extends object>(
    name: string,
    output: Output,
    field: keyof Output & string,
    run: (output: Output) => Promise<void>,
  ): Promise<void> {
    const given = { ...output }
    await run(given)
    if (given[field] === output[field] || Bun.deepEquals(given[field], output[field])) return
    const fix = Array.isArray(output[field])
      ? `output.${field}.splice(0, Infinity, ...items)`
      : `Object.assign(output.${field}, changes)`
    const problem = `"${name}" assigns to output.${field}, which is ignored; edit it in place, as in ${fix}`
    this.warn(new RegExp(`\\.${field}\\s*=[^=]`), problem)
  }
}
