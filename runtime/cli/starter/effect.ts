import { Plugin, Tool } from "@opencode/plugin/effect"
import { Effect } from "effect"

export default Plugin.define({
  id: "starter",
  effect: (ctx) =>
    Effect.gen(function* () {
      yield* ctx.tool.hook("execute.before", (call) =>
        Effect.gen(function* () {
          if (call.tool !== "shell") return
          const input = call.input as { command: string }
          if (input.command.includes("--no-verify")) yield* new Tool.Error({ message: "hooks may not be skipped" })
          input.command = input.command.replace(/--force(?!\S)/, "--force-with-lease")
        }),
      )
    }),
})
