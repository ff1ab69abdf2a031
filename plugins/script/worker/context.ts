// The context that a plugin gets. Its plain calls come from the host's table of operations.
import { addAliases } from "./aliases.ts"
import { allDomains } from "./domains/mod.ts"
import { runTransform } from "./drafts.ts"
import { handler } from "./hooks/run.ts"
import { host } from "./host.ts"
import type { Callback, Plugin } from "./plugin.ts"
import { Export } from "./values.ts"

export type Members = Record<string, unknown>

/** The object at this path under `root`, made if need be. */
export const section = (root: Members, ...path: string[]): Members =>
  path.reduce((parent, name) => (parent[name] ??= {}) as Members, root)

export function createContext(plugin: Plugin, options: Members): Members {
  const context: Members = {}
  for (const operation of host.operations) {
    const path = operation.split(".")
    section(context, ...path.slice(0, -1))[path.at(-1) ?? ""] = (input?: unknown, options?: { signal?: AbortSignal }) =>
      plugin.flavour.lift(async (caller) => (await plugin.call(operation, input, caller)) ?? undefined, options?.signal)
  }
  for (const domain of new Set(host.hooks.map((name) => name.slice(0, name.indexOf("."))))) {
    section(context, domain).hook = (hook: string, callback: Callback, scope?: { providerID?: string }) => {
      const name = `${domain}.${hook}`
      return plugin.register("hook", { name, function: handler(plugin, name, callback), provider: scope?.providerID })
    }
  }
  for (const [name, { editor, extend }] of Object.entries(allDomains())) {
    const members = section(context, name)
    if (editor) {
      members.reload = () => plugin.flavour.lift(() => plugin.call("reload", name))
      members.transform = (callback: Callback) =>
        plugin.register("transform", {
          name,
          function: new Export(plugin, () => runTransform(plugin, (drafts) => callback(editor(drafts, plugin)))),
        })
    }
    context[name] = extend?.(members, plugin, context) ?? members
  }
  addAliases(context, plugin)
  return Object.assign(warnOfMissingMembers(context, "ctx", plugin), {
    app: host.app,
    location: host.location,
    options,
  })
}

/** Names that the language or a library looks for on any object. */
const STANDARD_LOOKUPS = /^(then|catch|toJSON|inspect|constructor|length|asymmetricMatch|nodeType|[_$~@].*)$/

/** Makes the use of a member that hookyard lacks a warning, where it would be a bare "undefined is not a function". */
function warnOfMissingMembers(members: Members, path: string, plugin: Plugin): Members {
  for (const [name, member] of Object.entries(members)) {
    if (typeof member === "object" && member !== null)
      members[name] = warnOfMissingMembers(member as Members, `${path}.${name}`, plugin)
  }
  const gaps = new Proxy(Object.prototype, {
    get(target, name, receiver): unknown {
      if (typeof name === "string" && !(name in target) && !STANDARD_LOOKUPS.test(name)) {
        plugin.warn(
          `it uses ${path}.${name}, which hookyard does not have; ${path} has ${Object.keys(members).join(", ")}`,
        )
      }
      return Reflect.get(target, name, receiver)
    },
  })
  return Object.setPrototypeOf(members, gaps) as Members
}
