// It refuses what the config denies to the shell, even in v2's words, and tells the session when a process ends.
import { existsSync } from "node:fs"
import type { Plugin } from "@opencode-ai/plugin"
import { conversation, toolResults } from "../../kit/model.ts"
import { until } from "../../kit/report.ts"
import { call, open, scenario, serveModel, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const spawn = (command: string, ...args: string[]) => call("pty_spawn", { command, args, description: "A process", notifyOnExit: true })
  const requests = serveModel([spawn("touch", "made.txt"), spawn("sh", "-c", "sleep 0.2; exit 3"), "Started."])
  scenario(async () => {
    await turn(client, await open(client), "Go.")
    const notice = await until(() => conversation(requests.at(-1)!).find((line) => line.startsWith("user: <pty_exited>")))
    return { refused: toolResults(requests[1])[0].includes("PTY spawn denied"), ran: existsSync("made.txt"), notice: notice!.match(/Exit Code: \d+/)?.[0] }
  })
  return {}
}
