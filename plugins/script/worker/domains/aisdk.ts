// The aisdk hooks. What they supply cannot leave this process, so each is a driver that serves the calls from here.
import { AsyncLocalStorage } from "node:async_hooks"
import { runTransform } from "../drafts.ts"
import { messageOf } from "../errors.ts"
import { exportFetch, fromRequest, toResponse, type WireResponse } from "../hooks/http.ts"
import type { Callback, Plugin } from "../plugin.ts"
import type { Cancellable, Task } from "../task.ts"
import { Export } from "../values.ts"
import { answer, type Language, type ModelRequest } from "./language.ts"
import type { Domain } from "./mod.ts"

interface Hook {
  name: string
  plugin: Plugin
  callback: Callback
  provider: string | undefined
}

/** The hooks of all plugins in this worker, oldest first. */
const hooks = new Set<Hook>()
let lastHook = 0

/** What the hooks made of each model, and for which options. A change of hooks empties it. */
const resolved = new Map<string, { options: string; language: Language | undefined }>()

function forget(hook: Hook): void {
  if (hooks.delete(hook)) resolved.clear()
}

/** The model call being served. An SDK outlives it, so its `fetch` must look it up. */
const serving = new AsyncLocalStorage<{ plugin: Plugin; request: ModelRequest; abort: Cancellable }>()

/** Sends an SDK's request through the HTTP hooks. */
async function hookedFetch(url: string, init?: RequestInit): Promise<Response> {
  const current = serving.getStore()
  if (!current) return fetch(url, init)
  const { plugin, request, abort } = current
  const exchange = {
    call: request.call,
    timeouts: request.route.timeouts,
    fields: request.route.body,
    request: fromRequest(new Request(url, init), plugin),
    send: exportFetch(fetch as Callback, plugin),
  }
  return toResponse(await plugin.call<WireResponse>("driver.exchange", exchange, abort))
}

async function run<Event>(name: string, event: Event & { model: { providerID: string } }, task: Task): Promise<Event> {
  for (const { plugin, callback, ...hook } of hooks) {
    if (hook.name !== name || (hook.provider && hook.provider !== event.model.providerID)) continue
    plugin.enter(task)
    await plugin.flavour.settle(callback(event), task)
  }
  return event
}

async function resolve({ route }: ModelRequest, task: Task): Promise<Language | undefined> {
  for (const hook of hooks) if (hook.plugin.isStopped) forget(hook)
  const { model, settings, baseURL, headers, key } = route
  const options = {
    name: model.providerID,
    ...settings,
    baseURL: baseURL ?? undefined,
    apiKey: key ?? undefined,
    headers,
  }
  const [id, text] = [`${model.providerID}/${model.id}`, JSON.stringify([model, options])]
  const known = resolved.get(id)
  if (known?.options === text) return known.language

  type Supplied = { sdk?: { languageModel(id: string): Language }; language?: Language }
  const about = { model, options: { ...options, fetch: hookedFetch } }
  const { sdk } = await run<Supplied>("sdk", { ...about, package: route.package } as typeof about, task)
  const chosen = await run<Supplied>("language", { ...about, sdk }, task).catch((error: unknown) => {
    throw sdk ? error : new Error(`${messageOf(error)} (event.sdk is set only by an sdk hook in the same worker)`)
  })
  const language = chosen.language ?? sdk?.languageModel(model.modelID)
  resolved.set(id, { options: text, language })
  return language
}

function driver({ plugin, provider }: Hook): object {
  const call = new Export(plugin, async (request: ModelRequest, task: Task) => {
    const language = await resolve(request, task)
    return language
      ? answer(language, request, plugin, (abort, work) => serving.run({ plugin, request, abort }, work))
      : null
  })
  return { id: `${plugin.id}.aisdk.${++lastHook}`, provider, call }
}

export const aisdk: Domain = {
  extend: (_, plugin) => ({
    hook: (name: string, callback: Callback, scope?: { providerID?: string }) =>
      plugin.flavour.register(async () => {
        if (name !== "sdk" && name !== "language") {
          plugin.reportUnknownHook({ name: `aisdk.${name}` })
          return { dispose: async () => {} }
        }
        const hook = { name, plugin, callback, provider: scope?.providerID }
        const entry = driver(hook)
        const add = new Export(plugin, () => runTransform(plugin, (drafts) => drafts.table().add(entry)))
        const withdraw = await plugin.call<{ call(input: null): Promise<void> }>("transform", {
          name: "driver",
          function: add,
        })
        hooks.add(hook)
        resolved.clear()
        return {
          async dispose() {
            forget(hook)
            await withdraw.call(null)
          },
        }
      }),
  }),
}
