// Times a tool reload and the tool list after it, with a transform that adds every tool and then edits each.
import { Plugin } from "@opencode/plugin"
import { scenario } from "../../kit/report.ts"

const count = Number(process.env.CASE_TOOLS ?? 500)

export default Plugin.define({
  id: "workload",
  async setup(ctx) {
    const tools = Array.from({ length: count }, (_, n) => ({
      name: `t${n}`,
      description: "added",
      input: { type: "object", properties: { [`field${n}`]: { type: "string" } } },
      execute: async () => ({ content: "done" }),
    }))
    await ctx.tool.transform((editor) => {
      for (const tool of tools) editor.add(tool)
      for (const { name } of tools) editor.update(name, (draft) => void (draft.description = "edited"))
    })
    scenario(ctx, "workload", async () => {
      const times: number[] = []
      for (let round = 0; round < 9; round++) {
        const start = performance.now()
        await ctx.tool.reload()
        const listed = (await ctx.tool.list()).filter((tool) => tool.description === "edited")
        times.push(performance.now() - start)
        if (listed.length !== count) throw new Error(`${listed.length} of ${count} tools carry the edit`)
      }
      return { msPerReload: times.sort((a, b) => a - b)[4] }
    })
  },
})
