// Which of a module's exports are plugins.
import type { Hooks, PluginInput } from "@opencode-ai/plugin"
import { messageOf } from "../errors.ts"
import type { Bridge } from "./bridge.ts"

/** An exported function, which may be a plugin. */
export interface Factory {
  name: string
  create: (input: PluginInput, options: object | undefined) => unknown
  /** The name of its export marks it as a plugin, so if it throws, the start fails. */
  isSurelyPlugin: boolean
}

const serverOf = (value: unknown): unknown => (value as { server?: unknown } | null | undefined)?.server
const isCallable = (value: unknown): value is Factory["create"] =>
  typeof value === "function" && !Function.prototype.toString.call(value).startsWith("class")

/** A default `{ id, server }` stands alone. Otherwise each distinct function counts, in the order of their names. */
export function factoriesOf(module: Record<string, unknown>): Factory[] {
  const exported = isCallable(serverOf(module.default)) ? { default: module.default } : module
  const found = new Map<unknown, Factory>()
  for (const name of Object.keys(exported).sort()) {
    const create = serverOf(exported[name]) ?? exported[name]
    if (!isCallable(create)) continue
    const factory = found.get(create) ?? { name, create, isSurelyPlugin: false }
    factory.isSurelyPlugin ||= /^(default$|server$|[A-Z])|[pP]lugin$/.test(name)
    found.set(create, factory)
  }
  return [...found.values()]
}

/** The declared id, or else the name of its package, file or folder. `written` is how the config names it. */
export function idOf(module: Record<string, unknown>, written: string): string {
  const declared = (module.default as { id?: unknown } | null | undefined)?.id
  if (typeof declared === "string" && declared) return declared
  const published = /^((?:@[\w.-]+\/)?\w[\w.-]*)(@.*)?$/.exec(written)?.[1]
  const steps = published ? [published] : written.split("/")
  const names = steps.map((step) => step.replace(/\.[cm]?[jt]sx?$/, ""))
  const isTelling = (name: string): boolean => !/^(\.*|index|main|server|plugins?|src|dist|\.opencode)$/.test(name)
  return names.findLast(isTelling) ?? written
}

/** Tells a plugin's hooks from a helper's result, which has neither functions nor keys that look like a hook's name. */
function isHooks(value: unknown): value is Hooks {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false
  const isHook = ([name, member]: [string, unknown]): boolean =>
    typeof member === "function" || /^(tools?|auth|provider|hooks)$|\./.test(name)
  return Object.keys(value).length === 0 || Object.entries(value).some(isHook)
}

/** Calls each function, and adds the hooks of those that are plugins to `all`. */
export async function instantiate(
  bridge: Bridge,
  factories: Factory[],
  input: PluginInput,
  all: Hooks[],
): Promise<void> {
  const { options } = bridge.context
  const thrown: unknown[] = []
  for (const { name, create, isSurelyPlugin } of factories) {
    const mistaken = (outcome: string): void =>
      bridge.warn(
        name,
        `the export "${name}" was called as a plugin and ${outcome}. Every exported function is taken for one: ` +
          "return an object of hooks from it, or if it is a helper, move it to a file that is not loaded as a plugin",
      )
    try {
      const hooks = await bridge.inSetup(() => create(input, Object.keys(options).length > 0 ? options : undefined))
      if (isHooks(hooks)) all.push(hooks)
      else mistaken("returned no hooks")
    } catch (error) {
      if (isSurelyPlugin) throw error
      thrown.push(error)
      mistaken(`threw (${messageOf(error)})`)
    }
  }
  // If no export gave hooks, the one that threw must have been the plugin. It may be a guard, so the start fails.
  if (all.length === 0 && thrown.length > 0) throw thrown[0]
}
