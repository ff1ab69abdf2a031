// Plugins written against `@opencode-ai/plugin`, the API of OpenCode 1. They are Promise plugins whose setup is this.
import type { Hooks, PluginInput } from "@opencode-ai/plugin"
import { promiseFlavour } from "../flavours/promise.ts"
import { host } from "../host.ts"
import type { Plugin } from "../plugin.ts"
import { Bridge, type Context } from "./bridge.ts"
import { createClient, project } from "./client/mod.ts"
import { factoriesOf, idOf, instantiate, type Factory } from "./exports.ts"
import { attach } from "./hooks/mod.ts"

/** Sets the id and flavour of a module that is no v2 plugin. Warnings find their line in `sources`, its local files. */
export function recogniseV1(plugin: Plugin, module: Record<string, unknown>, sources: Record<string, string>): void {
  const factories = factoriesOf(module)
  if (factories.length === 0) {
    const v2 = "its default export must be Plugin.define({ id, setup }) or Plugin.define({ id, effect })"
    throw new Error(`${v2}, or it must export a v1 plugin, which is a function`)
  }
  plugin.id = idOf(module, plugin.id)
  const begin = (context: unknown): unknown => setup(new Bridge(plugin, context as Context, sources), factories)
  plugin.flavour = { ...promiseFlavour(plugin, begin), name: "v1" }
}

async function setup(bridge: Bridge, factories: Factory[]): Promise<() => Promise<void>> {
  const all: Hooks[] = []
  const dispose = async (): Promise<void> => {
    bridge.stopping.abort()
    const outcomes = []
    for (const hooks of all.toReversed())
      outcomes.push(...(await Promise.allSettled([Promise.try(() => hooks.dispose?.())])))
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason
  }
  try {
    await instantiate(bridge, factories, await inputOf(bridge), all)
    for (const hooks of all) await attach(bridge, hooks)
    return dispose
  } catch (error) {
    await dispose().catch(() => {})
    throw error
  } finally {
    bridge.hasStarted.resolve()
  }
}

async function inputOf(bridge: Bridge): Promise<PluginInput> {
  // Where nothing listens, the address must be one that reaches nobody else either.
  const serverUrl = new URL((await bridge.call<string | null>("server.url")) ?? "http://hookyard.invalid")
  const register = (type: string): void =>
    bridge.warn("experimental_workspace", `hookyard has no workspaces, so the adapter "${type}" is never used`)
  return {
    client: createClient(bridge, serverUrl),
    project: project(),
    directory: host.location.directory,
    worktree: host.location.project.directory,
    serverUrl,
    $: Bun.$ as unknown as PluginInput["$"],
    experimental_workspace: { register },
  }
}
