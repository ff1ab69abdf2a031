// A Promise plugin with a tool: counts the calls of each tool, and keeps the counts between runs.
import { Plugin } from "@opencode/plugin"

export default Plugin.define({
  id: "tally",
  async setup(ctx) {
    const counts = new Map(((await ctx.storage.get("counts")) ?? []) as [string, number][])
    await ctx.tool.hook("execute.before", ({ tool }) => void counts.set(tool, (counts.get(tool) ?? 0) + 1))
    await ctx.tool.transform((editor) =>
      editor.add({
        name: "calls_seen",
        description: "Says how often a tool has been called",
        input: { type: "object", properties: { tool: { type: "string" } }, required: ["tool"] },
        output: { type: "number" },
        execute: async (input) => ({ output: counts.get((input as { tool: string }).tool) ?? 0 }),
      }),
    )
    return () => ctx.storage.set("counts", [...counts])
  },
})
