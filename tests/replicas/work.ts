// A model that works through a list, and a tool that logs which replica ran each step.
//
// The prompt "do a b" has the model call `step` for "a", then for "b", and then say "done". A step named "hold" lasts
// until the file "release" exists, and before one named "ponder" it is the model that waits. "ask" reads a secret file.
import { appendFileSync, existsSync } from "node:fs"
import { addProvider, conversation, respond } from "../../kit/model.ts"

const log = (what: string) => appendFileSync("steps.log", `${process.env.REPLICA}:${what}\n`)

async function released(signal: AbortSignal) {
  while (!existsSync("release") && !signal.aborted) await Bun.sleep(10)
}

async function answer(request: Request) {
  const lines = conversation({ body: await request.json() } as any)
  const prompt = lines.findLastIndex((line) => line.startsWith("user: do "))
  const done = lines.slice(prompt).filter((line) => line.startsWith("tool:")).length
  const name = lines[prompt].split(" ")[2 + done]
  if (name === "ponder") {
    log("thinking")
    await released(request.signal)
  }
  const call = name === "ask" ? { name: "read", input: { path: ".env" } } : { name: "step", input: { name } }
  return respond(name ? { calls: [call] } : "done", lines.length)
}

export default {
  id: "work",
  async setup(ctx: any) {
    const { port } = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: answer })
    const settings = { baseURL: `http://127.0.0.1:${port}/v1` }
    await ctx.provider.transform((editor: any) => addProvider(editor, "scripted", "@opencode/ai/providers/openai-compatible", settings))

    const tools = {
      async step({ name }: any, { signal }: any) {
        log(name)
        if (name === "hold") await released(signal)
      },
      remember: ({ value }: any) => ctx.storage.set("note", value),
      recall: () => ctx.storage.get("note"),
      secret: async () => ctx.integration.connection.resolve(await ctx.integration.connection.active("portal")),
    }
    await ctx.tool.transform((editor: any) => {
      for (const [name, run] of Object.entries(tools)) {
        const execute = async (input: any, call: any) => ({ content: "ok", metadata: { value: await run(input, call) } })
        editor.add({ name, description: name, input: { type: "object" }, execute })
      }
    })

    const token = (access: string, expires: number) => ({ type: "oauth", methodID: "paste", access, refresh: "again", expires })
    await ctx.integration.transform((editor: any) =>
      editor.method.update({
        integrationID: "portal",
        method: { id: "paste", type: "oauth", label: "Paste a code" },
        authorize: async () => ({ mode: "code", url: "https://portal.invalid", instructions: "", callback: async (code: string) => token(code, 1) }),
        async refresh({ access }: any) {
          log("refresh")
          await Bun.sleep(300)
          return token(`${access}, renewed`, 9e12)
        },
      }),
    )
  },
}
