import { ReceivedValues } from "../derived.ts"
import { messageOf } from "../errors.ts"
import { andThen, type Callback, type Plugin } from "../plugin.ts"
import { codecOf } from "../schemas.ts"
import type { Task } from "../task.ts"
import type { ToolContext } from "../types.ts"
import type { HostFunction } from "../values.ts"
import type { Domain } from "./mod.ts"

interface Tool {
  name?: unknown
  input?: unknown
  output?: unknown
  options?: { codemode?: unknown }
  execute?: unknown
}

/** The host's side of a call. `host` takes progress, permission checks and calls of other tools. */
export interface WireContext extends ToolContext {
  host: HostFunction
}

/** The key under which a tool's context keeps the host's. A spread copy keeps it too, for another executor to use. */
export const WIRE = Symbol("the host's tool context")

function toContext(wire: WireContext, plugin: Plugin, task: Task): object {
  const { host, ...identity } = wire
  const ask = (request: object): unknown =>
    plugin.flavour.lift(async (caller) => (await host.call(request, caller)) ?? undefined)
  return {
    ...identity,
    [WIRE]: wire,
    get signal() {
      return task.signal
    },
    progress: (update: object) => ask({ progress: update }),
    tool: { call: (name: string, input: unknown) => ask({ call: [name, input] }) },
  }
}

function toWire(tool: Tool, plugin: Plugin): unknown {
  if (typeof tool !== "object" || tool === null) return tool
  try {
    const input = codecOf(tool.input, "input", plugin)
    const output = codecOf(tool.output, "output", plugin)
    const run = async (execute: Callback, [json, context]: [unknown, WireContext], task: Task): Promise<unknown> => {
      task.about = context
      task.received = new ReceivedValues()
      task.received.add(task.inputText, [json])
      try {
        const returned = await plugin.flavour.settle(
          execute.call(tool, await input.decode(json), toContext(context, plugin, task)),
          task,
        )
        const result = (typeof returned === "string" ? { content: returned } : (returned ?? {})) as { output?: unknown }
        return result.output === undefined
          ? result
          : andThen(output.encode(result.output), (encoded) => ({ ...result, output: encoded }))
      } finally {
        context.host.release()
      }
    }
    // Code Mode's own schemas are of no use to the host, and need not be JSON.
    const codemode = tool.options?.codemode
    const options =
      typeof codemode === "object"
        ? { ...tool.options, codemode: { ...codemode, input: undefined, output: undefined } }
        : tool.options
    return { ...tool, options, input: input.json, output: output.json, execute: plugin.export(tool.execute, run) }
  } catch (error) {
    plugin.reportDefect(
      `the schema of tool "${String(tool.name)}" cannot be written as JSON Schema: ${messageOf(error)}`,
    )
    return { name: tool.name }
  }
}

const fromWire = (tool: Tool, plugin: Plugin): Tool => ({
  ...tool,
  execute: plugin.expose(tool.execute as HostFunction, (input, context) => [
    input,
    (context as { [WIRE]?: WireContext } | undefined)?.[WIRE],
  ]),
})

export const tool: Domain = {
  editor(drafts, plugin) {
    const { list, get, add, update, remove } = drafts.table<Tool>([], {
      toWire: (draft) => toWire(draft, plugin),
      fromWire: (row) => fromWire(row, plugin),
    })
    return { list, get, add, update, remove, namespace: drafts.table(["namespaces"]).add }
  },
  extend: (members, plugin) => ({
    ...members,
    list: () =>
      plugin.flavour.lift(async (caller) =>
        (await plugin.call<Tool[]>("tool.list", {}, caller)).map((each) => fromWire(each, plugin)),
      ),
  }),
}
