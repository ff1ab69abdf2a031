// The config as v1 plugins read and edit it.
import type { Bridge } from "./bridge.ts"
import { isFields, type Fields } from "./names.ts"
import { permissionOf } from "./permission.ts"

/** The keys that hold named entries. */
const SECTIONS = ["agent", "mode", "command", "provider", "mcp", "permission", "tools"]

/** The merged config. What it says under v2's keys is under v1's too, since a guard may look nowhere else. */
export async function readConfig(bridge: Bridge): Promise<Fields> {
  const config = await bridge.call<Fields>("config.get")
  const both = (key: string): Fields => ({ ...(config[key] as Fields), ...(config[`${key}s`] as Fields) })
  const agents: [string, Fields][] = []
  for (const [name, agent] of Object.entries(both("agent") as Record<string, Fields>)) {
    const { permissions, system, ...shown } = agent
    if (system) shown.prompt = system
    if (permissions) shown.permission = await permissionOf(bridge, agent)
    agents.push([name, shown])
  }
  const model = config.model as string | { providerID: string; model: string } | undefined
  return {
    ...config,
    model: typeof model === "object" ? `${model.providerID}/${model.model}` : model,
    agent: Object.fromEntries(agents),
    command: both("command"),
    provider: both("provider"),
    permission: await permissionOf(bridge, config),
  }
}

const changed = (before: Fields, after: Fields): Fields =>
  Object.fromEntries(Object.entries(after).filter(([key, value]) => !Bun.deepEquals(value, before[key])))

/** Runs a `config` hook, and lays what it changed over the config for as long as the plugin runs. */
export async function configure(bridge: Bridge, hook: (config: never) => Promise<void>): Promise<void> {
  const before = await readConfig(bridge)
  const after = structuredClone(before)
  await bridge.inSetup(() => hook(after as never))
  const layer = changed(before, after)
  for (const key of SECTIONS) {
    const [was, is] = [before[key], after[key]].map((section) => (isFields(section) ? section : {})) as [Fields, Fields]
    const entries = changed(was, is)
    for (const name of Object.keys(was).filter((name) => is[name] === undefined)) {
      if (key === "agent") entries[name] = { disable: true }
      else bridge.warn("config", `"config" deletes ${key}.${name}, which stays; remove it from the config file instead`)
    }
    layer[key] = Object.keys(entries).length > 0 ? entries : undefined
  }
  if (Object.values(layer).some((value) => value !== undefined)) await bridge.call("config.extend", layer)
}
