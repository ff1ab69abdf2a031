import { Plugin } from "@opencode/plugin"

export default Plugin.define({
  id: "starter",
  async setup(ctx) {
    await ctx.tool.hook("execute.before", (call) => {
      if (call.tool !== "shell") return
      const input = call.input as { command: string }
      if (input.command.includes("--no-verify")) throw new Error("hooks may not be skipped")
      input.command = input.command.replace(/--force(?!\S)/, "--force-with-lease")
    })
  },
})
