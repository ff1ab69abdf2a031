// One script stage on each hook that is timed. Each reads its event and makes a small edit.
import { Plugin } from "@opencode/plugin"

export default Plugin.define({
  id: "stages",
  async setup(ctx) {
    await ctx.tool.hook("execute.before", (call: any) => void (call.input.path &&= call.input.path.replace(/^\.\//, "")))
    await ctx.tool.hook("execute.after", (call: any) => void (call.result &&= { ...call.result, metadata: { checked: true } }))
    await ctx.shell.hook("create.before", (shell) => void (shell.env.CHECKED = "1"))
    await ctx.session.hook("context", (request) => void request.system.push({ type: "text", text: `${request.messages.length}` }))
    await ctx.session.hook("http.request", ({ request }) => request.headers.set("x-checked", "1"))
  },
})
