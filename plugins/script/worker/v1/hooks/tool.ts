// The hooks around a tool call.
import type { Content, Conversation, Evaluation, ShellCommand, ToolCall, ToolOutcome } from "../../types.ts"
import { textOf } from "../messages.ts"
import { inOrderOf, renameArguments, renameInSchema, v1Tool, type Fields } from "../names.ts"
import { toPermission } from "../permission.ts"
import { jsonSchemaOf } from "./define.ts"
import type { Attach } from "./mod.ts"

const identify = ({ tool, sessionID, id }: ToolCall) => ({ tool: v1Tool(tool), sessionID, callID: id })

export const before: Attach<"tool.execute.before"> = (bridge, hook) => {
  const problem = `"tool.execute.before" reads input.args, which does not exist; take (input, output), and read output.args`
  const misplaced = { get: () => bridge.warn("tool.execute.before", problem) }
  return bridge.hook("tool.execute.before", async (call: ToolCall) => {
    const args = renameArguments(call.tool, call.input)
    const input = Object.defineProperty(identify(call), "args", misplaced)
    await bridge.inPlace("tool.execute.before", { args }, "args", (output) => hook(input, output))
    call.input = renameArguments(call.tool, args)
  })
}

export const after: Attach<"tool.execute.after"> = (bridge, hook) =>
  bridge.hook("tool.execute.after", async (outcome: ToolOutcome) => {
    const { result } = outcome
    if (outcome.status !== "completed" || !result) return
    const content: Content[] =
      typeof result.content === "string" ? [{ type: "text", text: result.content }] : (result.content ?? [])
    const { title = "", ...metadata } = result.metadata ?? {}
    const text = textOf(content)
    const output = { title: String(title), output: text, metadata }
    await hook({ ...identify(outcome), args: renameArguments(outcome.tool, outcome.input) }, output)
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
  bridge.hook("session.context", async ({ tools }: Conversation) => {
    for (const [name, tool] of Object.entries(tools)) {
      const output = { description: tool.description, parameters: renameInSchema(name, tool.input) }
      await hook({ toolID: v1Tool(name) }, output)
      Object.assign(tool, {
        description: output.description,
        input: renameInSchema(name, jsonSchemaOf(output.parameters)),
      })
    }
  })

export const shellEnv: Attach<"shell.env"> = (bridge, hook) =>
  bridge.hook("shell.create.before", async ({ cwd, env }: ShellCommand) => {
    const output = { env: {} }
    await hook({ cwd }, output)
    Object.assign(env, output.env)
  })

export const permission: Attach<"permission.ask"> = (bridge, hook) =>
  bridge.hook("permission.evaluate", async (evaluation: Evaluation) => {
    const output = { status: evaluation.effect }
    await hook(toPermission(evaluation), output)
    evaluation.effect = output.status
  })
