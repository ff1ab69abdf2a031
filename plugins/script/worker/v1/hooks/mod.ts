// Each v1 hook, with what puts it in force.
import type { Hooks } from "@opencode-ai/plugin"
import { describe } from "../../errors.ts"
import type { Bridge } from "../bridge.ts"
import { configure } from "../config.ts"
import { EVENT_TYPES, events } from "../events.ts"
import { auth, provider } from "./auth.ts"
import * as chat from "./chat.ts"
import * as compaction from "./compaction.ts"
import { define } from "./define.ts"
import * as tool from "./tool.ts"

/** Puts the hook with this name in force. */
export type Attach<Name extends keyof Hooks> = (bridge: Bridge, hook: NonNullable<Hooks[Name]>) => Promise<unknown>

/** As in OpenCode 1, the next event does not wait for the handler, which may itself be waiting for a later one. */
const event: Attach<"event"> = async (bridge, hook) => {
  const report = (error: unknown): void => console.error(`the event hook failed: ${describe(error)}`)
  const deliver = async (): Promise<void> => {
    for await (const each of events(bridge, bridge.stopping.signal))
      Promise.try(hook, { event: each as never }).catch(report)
  }
  deliver().catch(report)
}

/** In the order in which OpenCode 1 runs those that share a v2 chain. */
const HOOKS: { [Name in keyof Required<Hooks>]: Attach<Name> } = {
  event,
  config: configure,
  tool: define,
  auth,
  provider,
  "command.execute.before": chat.command,
  "chat.message": chat.message,
  "tool.definition": tool.definition,
  "experimental.compaction.autocontinue": compaction.autocontinue,
  "experimental.chat.messages.transform": chat.messages,
  "experimental.chat.system.transform": chat.system,
  "experimental.session.compacting": compaction.compacting,
  "chat.params": chat.params,
  "chat.headers": chat.headers,
  "experimental.provider.small_model": chat.smallModel,
  "experimental.text.complete": chat.textComplete,
  "tool.execute.before": tool.before,
  "shell.env": tool.shellEnv,
  "permission.ask": tool.permission,
  "tool.execute.after": tool.after,
  // Stopping calls it, even if setup fails before it comes to this.
  dispose: async () => {},
}

const OBJECTS = ["tool", "auth", "provider"]

export async function attach(bridge: Bridge, hooks: Hooks): Promise<void> {
  for (const [name, hook] of Object.entries(hooks)) {
    if (!Object.hasOwn(HOOKS, name) && hook && typeof hook !== "string") bridge.warn(name, unknown(name))
  }
  for (const [name, attachOne] of Object.entries(HOOKS)) {
    const hook: unknown = hooks[name as keyof Hooks]
    const kind = OBJECTS.includes(name) ? "object" : "function"
    if (!hook) continue
    if (typeof hook !== kind) {
      bridge.warn(name, `the hook "${name}" will never run: it must be ${kind === "object" ? "an" : "a"} ${kind}`)
      continue
    }
    await bridge.call("declare", `v1 ${name}`)
    await attachOne(bridge, (typeof hook === "function" ? hook.bind(hooks) : hook) as never)
  }
}

function unknown(name: string): string {
  const problem = `the hook "${name}" will never run`
  if (EVENT_TYPES.includes(name)) {
    return `${problem}: that is an event. Get it with event: async ({ event }) => { if (event.type === "${name}") … }`
  }
  if (name === "hooks") return `${problem}: return the hooks themselves, not an object that holds them`
  // Leaving out the prefix is no reason to be far from a name.
  const distance = (known: string): number =>
    Math.min(...[known, known.replace("experimental.", "")].map((each) => edits(name, each)))
  const [nearest] = Object.keys(HOOKS).sort((a, b) => distance(a) - distance(b))
  return `${problem}: there is no such hook; the nearest is "${nearest}"`
}

/** The Levenshtein distance. */
function edits(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, at) => at)
  for (const letter of from.slice(0, 100)) {
    let left = Infinity
    row = row.map((above, at, previous) => {
      const replaced = (previous[at - 1] ?? Infinity) + Number(letter !== to[at - 1])
      return (left = Math.min(above + 1, left + 1, replaced))
    })
  }
  return row.at(-1) ?? 0
}
