// Each v1 hook, with what puts it in force.
import type { Hooks } from "@opencode-ai/plugin"
import { describe } from "../../errors.ts"
import { countEventsInHand } from "../../shared-file.ts"
import { Export } from "../../values.ts"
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
  const running = new Set<Promise<unknown>>()
  const deliver = async (): Promise<void> => {
    for await (const each of events(bridge, bridge.stopping.signal)) {
      countEventsInHand(1)
      const handled = Promise.try(hook, { event: each as never }).catch(report)
      running.add(handled)
      void handled.then(() => {
        running.delete(handled)
        countEventsInHand(-1)
      })
    }
  }
  deliver().catch(report)
  await bridge.plugin.call("finishBeforeStop", new Export(bridge.plugin, async () => void (await Promise.all(running))))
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
    if (!Object.hasOwn(HOOKS, name) && hook && typeof hook !== "string") reportUnknown(bridge, name, hooks)
  }
  for (const [name, attachOne] of Object.entries(HOOKS)) {
    const hook: unknown = hooks[name as keyof Hooks]
    const kind = OBJECTS.includes(name) ? "object" : "function"
    if (!hook) continue
    if (typeof hook !== kind) {
      const article = kind === "object" ? "an" : "a"
      bridge.reportDefect(name, `the hook "${name}" will never run: it must be ${article} ${kind}`)
      continue
    }
    // What is declared counts as registered. `dispose` puts nothing in force, and `tool` does only if a tool is valid.
    if (name !== "dispose" && name !== "tool") await bridge.call("declare", `v1 ${name}`)
    await attachOne(bridge, (typeof hook === "function" ? hook.bind(hooks) : hook) as never)
  }
}

function reportUnknown(bridge: Bridge, name: string, hooks: Hooks): void {
  const problem = `the hook "${name}" will never run`
  if (EVENT_TYPES.includes(name)) {
    const fix = `Get it with event: async ({ event }) => { if (event.type === "${name}") … }`
    bridge.reportDefect(name, `${problem}: that is an event. ${fix}`)
  } else if (name === "hooks") {
    bridge.reportDefect(name, `${problem}: return the hooks themselves, not an object that holds them`)
  } else {
    const v1 = { known: Object.keys(HOOKS), registered: Object.keys(hooks), place: bridge.placeOf(name) }
    bridge.plugin.reportUnknownHook({ name, v1 })
  }
}
