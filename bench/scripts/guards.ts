// The ten stages as one script plugin.
import { Plugin } from "@opencode/plugin"
import { type Call, stages } from "./stages.ts"

export default Plugin.define({
  id: "guards",
  async setup(ctx) {
    for (const stage of stages) await ctx.tool.hook("execute.before", (call) => stage(call as Call))
  },
})
