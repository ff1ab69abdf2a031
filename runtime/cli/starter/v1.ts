import type { Plugin } from "@opencode-ai/plugin"

const server: Plugin = async () => ({
  "tool.execute.before": async (input, output) => {
    if (input.tool !== "bash") return
    if (output.args.command.includes("--no-verify")) throw new Error("hooks may not be skipped")
    output.args.command = output.args.command.replace(/--force(?!\S)/, "--force-with-lease")
  },
})

export default { id: "starter", server }
