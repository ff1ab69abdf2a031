// An Effect plugin: refuses any tool call whose path is a .env file.
import { Plugin, Tool } from "@opencode/plugin/effect"
import { Effect } from "effect"

const isSecret = (path: unknown): boolean => typeof path === "string" && /(^|\/)\.env(\.|$)/.test(path)

export default Plugin.define({
  id: "no-secrets",
  effect: (ctx) =>
    Effect.gen(function* () {
      yield* ctx.tool.hook("execute.before", (call) => {
        const path = (call.input as { path?: unknown } | null)?.path
        return isSecret(path) ? Effect.fail(new Tool.Error({ message: `${path} holds secrets` })) : Effect.void
      })
    }),
})
