// The hooks around a tool call.
import { textOf, type Content } from "../messages.ts"
import { inOrderOf, respell, respellSchema, v1Tool, type Fields } from "../names.ts"
import { toPermission, type Check, type Effect } from "../permission.ts"
import { jsonSchemaOf } from "./define.ts"
import type { Attach } from "./mod.ts"

interface Call {
  tool: string
  sessionID: string
  id: string
  input: unknown
}

interface Outcome extends Call {
  status: string
  result: { content?: string | Content[]; output?: unknown; metadata?: Fields }
}

const identify = ({ tool, sessionID, id }: Call) => ({ tool: v1Tool(tool), sessionID, callID: id })

export const before: Attach<"tool.execute.before"> = (bridge, hook) => {
  const problem = `"tool.execute.before" reads input.args, which does not exist; take (input, output), and read output.args`
  const misplaced = { get: () => bridge.warn("tool.execute.before", problem) }
  return bridge.hook("tool.execute.before", async (call: Call) => {
    const args = respell(call.tool, call.input)
    const input = Object.defineProperty(identify(call), "args", misplaced)
    await bridge.inPlace("tool.execute.before", { args }, "args", (output) => hook(input, output))
    call.input = respell(call.tool, args)
  })
}

export const after: Attach<"tool.execute.after"> = (bridge, hook) =>
  bridge.hook("tool.execute.after", async (outcome: Outcome) => {
    if (outcome.status !== "completed") return
    const { result } = outcome
    const content: Content[] =
      typeof result.content === "string" ? [{ type: "text", text: result.content }] : (result.content ?? [])
    const { title = "", ...metadata } = result.metadata ?? {}
    const text = textOf(content)
    const output = { title: String(title), output: text, metadata }
    await hook({ ...identify(outcome), args: respell(outcome.tool, outcome.input) }, output)
    const kept: Fields = { ...output.metadata }
    if (output.title === String(title)) kept.title ??= result.metadata?.title
    else if (output.title) kept.title = output.title
    const hasAny = Object.values(kept).some((value) => value !== undefined)
    if (result.metadata || hasAny) result.metadata = inOrderOf(result.metadata ?? {}, kept)
    if (output.output === text) return
    result.content = [{ type: "text", text: output.output }, ...content.filter((part) => part.type !== "text")]
    // What the hook took out of the text must not live on in the structured form.
    delete result.output
  })

export const definition: Attach<"tool.definition"> = (bridge, hook) =>
  bridge.hook(
    "session.context",
    async ({ tools }: { tools: Record<string, { description: string; input: unknown }> }) => {
      for (const [name, tool] of Object.entries(tools)) {
        const output = { description: tool.description, parameters: respellSchema(name, tool.input) }
        await hook({ toolID: v1Tool(name) }, output)
        Object.assign(tool, {
          description: output.description,
          input: respellSchema(name, jsonSchemaOf(output.parameters)),
        })
      }
    },
  )

export const shellEnv: Attach<"shell.env"> = (bridge, hook) =>
  bridge.hook("shell.create.before", async ({ cwd, env }: { cwd: string; env: Fields }) => {
    const output = { env: {} }
    await hook({ cwd }, output)
    Object.assign(env, output.env)
  })

export const permission: Attach<"permission.ask"> = (bridge, hook) =>
  bridge.hook("permission.evaluate", async (evaluation: Check & { effect: Effect }) => {
    const output = { status: evaluation.effect }
    await hook(toPermission(evaluation), output)
    evaluation.effect = output.status
  })
