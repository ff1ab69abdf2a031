// Puts something in every domain, for the HTTP API to show. It reaches nothing but its own model on loopback.
import { mkdirSync, rmSync } from "node:fs"
import { addProvider, conversation, respond } from "../../kit/model.ts"

async function answer(request: Request) {
  const lines = conversation({ body: await request.json() } as any)
  if (lines.at(-1) === "user: hang") await new Promise((resolve) => request.signal.addEventListener("abort", resolve))
  if (lines.at(-1) === "user: read") return respond({ calls: [{ name: "read", input: { path: ".env" } }] }, lines.length)
  return respond(`heard ${lines.at(-1)}`)
}

const number = { type: "number" }
const Calculator = {
  id: "calculator",
  methods: {
    invert: { input: number, output: number, errors: { by_zero: { type: "object" } } },
    misreport: { input: number, output: number },
  },
  events: { inverted: { schema: { type: "object" } } },
}

export default {
  id: "fixture",
  async setup(ctx: any) {
    const { port } = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: answer })
    const settings = { baseURL: `http://127.0.0.1:${port}/v1` }
    await ctx.provider.transform((editor: any) => addProvider(editor, "scripted", "@opencode/ai/providers/openai-compatible", settings))
    await ctx.agent.transform((editor: any) => editor.update("review", (agent: any) => (agent.description = "Finds bugs")))
    await ctx.tool.transform((editor: any) =>
      editor.add({ name: "nod", description: "Nods", input: { type: "object" }, execute: async () => ({ content: "nodded" }) }),
    )
    await ctx.command.transform((editor: any) => {
      editor.add({ name: "greet", execute: ({ sessionID, prompt }: any) => ctx.session.prompt({ sessionID, text: `hello ${prompt.text}` }) })
      editor.add({ name: "broken", execute: () => Promise.reject(new Error("out of order")) })
    })
    await ctx.skill.transform((editor: any) =>
      editor.add({ id: "tidy", name: "Tidy", description: "Tidies", path: `${ctx.location.directory}/SKILL.md`, content: "Tidy up." }),
    )
    await ctx.reference.transform((editor: any) => editor.add("here", { type: "local", path: ctx.location.directory }))
    await ctx.mcp.transform((editor: any) => editor.set("idle", { type: "local", command: ["true"], disabled: true }))
    await ctx.websearch.transform((editor: any) => {
      editor.add({ id: "wiki", name: "Wiki", execute: async ({ query }: any) => [{ url: "https://wiki.invalid/", title: query, time: {} }] })
      editor.default.set("wiki")
    })
    await ctx.vcs.transform((editor: any) => {
      const change = { file: "a.txt", additions: 1, deletions: 0, status: "added" }
      editor.add({
        id: "fixed",
        name: "Fixed",
        info: async () => ({ branch: { current: "trunk" } }),
        base: async () => null,
        branches: async ({ limit }: any) => ["trunk", "twig"].slice(0, limit),
        status: async () => [change],
        diff: async () => [{ ...change, patch: "+a" }],
      })
      editor.default.set("fixed")
    })
    await ctx.worktree.transform((editor: any) =>
      editor.add({
        id: "folders",
        create: async ({ directory }: any) => (mkdirSync(directory), { directory }),
        remove: async ({ directory }: any) => rmSync(directory, { recursive: true }),
        list: async () => [],
      }),
    )
    await ctx.integration.transform((editor: any) => {
      editor.method.update({ integrationID: "portal", method: { type: "key", label: "Key" } })
      const callback = async (access: string) => ({ type: "oauth", methodID: "paste", access, refresh: "again", expires: 9e12 })
      editor.method.update({
        integrationID: "portal",
        method: { id: "paste", type: "oauth", label: "Paste a code" },
        authorize: async () => ({ mode: "code", url: "https://portal.invalid/", instructions: "Paste it", callback }),
      })
    })
    const calculator = await ctx.rpc.register(Calculator, {
      async invert(n: number, call: any) {
        if (n === 0) return call.error("by_zero", "Zero has no inverse", { n })
        await calculator.events.emit("inverted", { n })
        return 1 / n
      },
      misreport: async () => "not a number",
    })
  },
}
