// The tools that a plugin defines.
import type { ToolContext, ToolDefinition, ToolResult, tool } from "@opencode-ai/plugin"
import { WIRE, type WireContext } from "../../domains/tool.ts"
import { host } from "../../host.ts"
import type { Bridge } from "../bridge.ts"
import { contentOf } from "../messages.ts"
import { isFields, renameArguments, renameInSchema, v2Action, v2Tool, type Fields } from "../names.ts"
import type { Attach } from "./mod.ts"

interface HostContext extends Pick<ToolContext, "sessionID" | "messageID" | "agent"> {
  id: string
  signal: AbortSignal
  progress(update: object): Promise<void>
  [WIRE]: WireContext
}

interface Editor {
  get(name: string): unknown
  add(tool: object): void
}

const zod = (): typeof tool.schema => import.meta.require("zod")
const isZod = (value: unknown): boolean => Object(value) === value && "_zod" in (value as object)

/** A Zod schema as JSON Schema. Anything else is taken to be one already. */
export function jsonSchemaOf(schema: unknown): unknown {
  if (!isZod(schema)) return schema
  return zod().toJSONSchema(schema as never, {
    io: "input",
    unrepresentable: "any",
    // Each copy of Zod keeps the descriptions of its schemas to itself.
    override({ zodSchema, jsonSchema }) {
      const { description } = zodSchema as { description?: string }
      if (description) jsonSchema.description = description
    },
  })
}

/** Arguments in a wrong form are reported, and work as far as their meaning is plain. */
function inputOf(bridge: Bridge, name: string, definition: Fields): unknown {
  const wrong = (problem: string): void =>
    bridge.reportDefect(name, `tool "${name}": ${problem}; write args: { name: tool.schema.string().describe("…") }`)
  const args = definition.args ?? definition.parameters ?? {}
  if (!definition.args) wrong("it has no args")
  if (!isFields(args) || isZod(args) || args.type === "object") {
    wrong("args is not an object with a schema for each argument")
    return isFields(args) ? jsonSchemaOf(args) : { type: "object" }
  }
  const shape = Object.entries(args).map(([argument, schema]) => {
    if (isZod(schema)) return [argument, schema]
    const isOldZod = isFields(schema) && "_def" in schema
    wrong(`the argument "${argument}" is ${isOldZod ? "a schema of Zod 3" : "not made with tool.schema"}`)
    return [
      argument,
      zod()
        .unknown()
        .nonoptional()
        .meta(isFields(schema) && !isOldZod ? schema : {}),
    ]
  })
  return jsonSchemaOf(zod().object(Object.fromEntries(shape)))
}

async function execute(
  bridge: Bridge,
  name: string,
  definition: ToolDefinition,
  args: Fields,
  outer: HostContext,
): Promise<object> {
  const { sessionID, messageID, agent } = outer
  const noted: Fields = {}
  const context: ToolContext & { callID: string } = {
    sessionID,
    messageID,
    agent,
    callID: outer.id,
    abort: outer.signal,
    directory: host.location.directory,
    worktree: host.location.project.directory,
    metadata({ title, metadata }) {
      // A tool may go on reporting after its call has ended.
      outer.progress(Object.assign(noted, metadata, title && { title })).catch(() => {})
    },
    async ask({ permission, patterns, always, metadata }) {
      await outer[WIRE].host.call({
        permit: { action: v2Action(permission), resources: patterns, save: always, metadata },
      })
    },
  }
  const returned: unknown = await bridge.holding(sessionID, async () => definition.execute(args, context))
  const result = (typeof returned === "string" ? { output: returned } : returned) as
    Exclude<ToolResult, string> | undefined
  if (typeof result?.output !== "string") {
    const shape = isFields(returned) ? `{ ${Object.keys(returned).join(", ")} }` : typeof returned
    const problem = `tool "${name}" returned ${shape}; return a string, or { output: "…", title, metadata, attachments }`
    bridge.warn(name, problem)
    throw new Error(problem)
  }
  const { output, title, attachments } = result
  const metadata = { ...noted, ...result.metadata, ...(title && { title }) }
  return {
    content: contentOf(output, attachments),
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
  }
}

export const define: Attach<"tool"> = async (bridge, definitions) => {
  const tools = Object.entries(definitions).flatMap(([name, definition]) => {
    if (typeof definition?.execute === "function")
      return [{ name, definition, input: inputOf(bridge, name, definition) }]
    bridge.reportDefect(
      name,
      `tool "${name}" is left out: write ${name}: tool({ description, args, async execute(args) { … } })`,
    )
    return []
  })
  if (tools.length === 0) return
  await bridge.call("declare", "v1 tool")
  await bridge.context.tool.transform((editor: Editor) => {
    for (const { name, definition, input } of tools) {
      // One that has a built-in tool's v1 name takes its place, in v2's spelling.
      const id = v2Tool(name) !== name && editor.get(v2Tool(name)) ? v2Tool(name) : name
      editor.add({
        name: id,
        description: definition.description,
        input: renameInSchema(id, input),
        execute: (args: Fields, context: HostContext) =>
          execute(bridge, name, definition, renameArguments(id, args), context),
      })
    }
  })
}
