// A small plugin of the usual kind. The comparisons fill in NUMBER and VERSION.
import { Plugin } from "@opencode/plugin"

export default Plugin.define({
  id: "guard-NUMBER",
  async setup(ctx) {
    await ctx.tool.hook("execute.before", (call) => {
      if (call.tool === "forbidden_NUMBER") throw new Error("forbidden")
      if (call.tool === "bash") call.tool = "shell"
    })
    await ctx.agent.transform((editor) => editor.update("reviewer-NUMBER", (agent) => void (agent.description = "version VERSION")))
  },
})
