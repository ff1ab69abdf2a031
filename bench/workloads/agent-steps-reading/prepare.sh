# The plugins of agent-steps, with a context hook that reads every message and edits the newest.
for n in $(seq -w 1 "${CASE_PLUGINS:-10}"); do
  cat > ".opencode/plugins/guard-$n.ts" <<TS
import { Plugin } from "@opencode/plugin"

const textOf = (part: any): string => part.text ?? (typeof part.result?.value === "string" ? part.result.value : "")

export default Plugin.define({
  id: "guard-$n",
  async setup(ctx) {
    await ctx.tool.hook("execute.before", (call: any) => void (call.input = { ...call.input, seen: (call.input.seen ?? 0) + 1 }))
    await ctx.tool.hook("execute.after", (call: any) => {
      if (call.status === "completed") call.result = { ...call.result, metadata: { checked: "$n" } }
    })
    await ctx.session.hook("context", (request: any) => {
      const secrets = request.messages.flatMap((message: any) => message.content).filter((part: any) => textOf(part).includes("SECRET-$n"))
      const [newest] = request.messages.at(-1).content
      const note = \` [guard $n found \${secrets.length} secrets]\`
      if (newest.type === "text") newest.text += note
      else newest.result = { type: "text", value: textOf(newest) + note }
    })
  },
})
TS
done
