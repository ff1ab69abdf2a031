// Fills every domain to the project's scale, and times calls of the plugin context on request.
import { Model, Plugin, Provider } from "@opencode/plugin"
import { addProvider, respond } from "../../kit/model.ts"
import { scale } from "../../scale.json"

const CHAT = "@opencode/ai/providers/openai-compatible"
const each = <T>(usual: number, make: (n: number) => T): T[] => Array.from({ length: usual * scale }, (_, n) => make(n))
const anything = { input: {}, output: {} }
const Sweep = { id: "sweep", methods: { time: anything, echo: anything }, events: {} } as any

async function fill(ctx: any): Promise<void> {
  const { port } = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: async (request) => (await request.text(), respond("done")) })
  const input = (n: number) => ({ type: "object", properties: { [`field${n}`]: { type: "string" } } })
  const transforms: Record<string, (editor: any) => unknown> = {
    agent: (agents) => each(10, (n) => agents.update(`agent${n}`, (agent: any) => (agent.system = "Be careful. ".repeat(200)))),
    command: (commands) => each(50, (n) => commands.add({ name: `command${n}`, description: "Does it", execute: async () => {} })),
    skill: (skills) => each(50, (n) => skills.add({ id: `skill${n}`, name: "Skill", path: "/SKILL.md", content: "Do so. ".repeat(500) })),
    tool: (tools) => each(50, (n) => tools.add({ name: `tool${n}`, description: "Does it", input: input(n), execute: async () => ({ content: "done" }) })),
    reference: (references) => each(10, (n) => references.add(`reference${n}`, { type: "local", path: "src" })),
    integration: (editor) => each(100, (n) => editor.method.update({ integrationID: `service${n}`, method: { type: "key" } })),
    websearch: (editor) => editor.add({ id: "web", name: "Web", execute: async () => each(10, (n) => ({ url: `https://example.invalid/${n}`, content: "Text. ".repeat(300) })) }),
    provider(providers) {
      addProvider(providers, "instant", CHAT, { baseURL: `http://127.0.0.1:${port}/v1` })
      each(10, (n) => {
        const id = Provider.ID.make(`provider${n}`)
        const models = Array.from({ length: 50 }, (_, m) => Model.Info.default(id, Model.ID.make(`model${m}`)))
        providers.add({ info: { ...Provider.Info.empty(id), activation: "enabled", package: CHAT }, models })
      })
    },
  }
  for (const [domain, transform] of Object.entries(transforms)) await ctx[domain].transform((editor: any) => void transform(editor))
}

/** The call of the context that an operation and its input stand for. */
function callOf(ctx: any, name: string, input: any): () => Promise<unknown> {
  if (name === "rpc.call") return () => ctx.rpc(Sweep).echo(input.input)
  const method = name.split(".").reduce((members, member) => members[member], ctx)
  return "key" in input ? () => method(input.key, input.value) : () => method(input)
}

export default Plugin.define({
  id: "workload",
  async setup(ctx) {
    await fill(ctx)
    await ctx.rpc.register(Sweep, {
      echo: async (input: unknown) => input,
      async time({ name, input, seconds }: any) {
        const [call, began] = [callOf(ctx, name, input), performance.now()]
        let made = 0
        do await call()
        while (++made && performance.now() - began < seconds * 1000)
        return (performance.now() - began) / 1000 / made
      },
    })
  },
})
