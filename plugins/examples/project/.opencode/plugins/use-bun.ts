// A Promise plugin: runs npm commands with Bun, and gives no command more than a minute.
import { Plugin } from "@opencode/plugin"

export default Plugin.define({
  id: "use-bun",
  async setup(ctx) {
    await ctx.shell.hook("create.before", (shell) => {
      shell.command = shell.command.replace(/^npm\b/, "bun")
      shell.timeout = Math.min(shell.timeout, 60_000)
    })
  },
})
