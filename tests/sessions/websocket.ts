// Swaps a provider's credential in the handshake, tags what is sent and rewrites what is received.
import { Plugin } from "@opencode/plugin/effect"
import { Effect } from "effect"
import { addProvider } from "../../kit/model.ts"
import { history, open, scenario, turn } from "../../kit/session-effect.ts"

const item = { type: "message", id: "item", role: "assistant", content: [] }
const ANSWER = [
  { type: "response.output_item.added", output_index: 0, item },
  { type: "response.output_text.delta", output_index: 0, content_index: 0, item_id: item.id, delta: "hello" },
  { type: "response.completed", response: { id: "response", status: "completed", output: [] } },
]

export default Plugin.define({
  id: "case",
  effect: Effect.fn(function* (ctx: any) {
    let headers = new Headers()
    let tag: unknown
    const server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: (request, own) => void ((headers = new Headers(request.headers)), own.upgrade(request)),
      websocket: {
        message(socket, frame) {
          tag = JSON.parse(String(frame)).metadata.tag
          for (const event of ANSWER) socket.send(JSON.stringify(event))
        },
      },
    })
    const settings = { baseURL: `http://127.0.0.1:${server.port}/v1`, apiKey: "stale", transport: "websocket" }
    const hook = (name: string, edit: (event: any) => unknown) =>
      ctx.session.hook(name, (event: any) => Effect.delay(Effect.sync(() => edit(event)), 1), { providerID: "socket" })

    yield* ctx.provider.transform((providers: any) => addProvider(providers, "socket", "@opencode/ai/providers/openai", settings))
    yield* hook("model.request", (event) => (event.headers["api-key"] = "stale"))
    yield* hook("experimental.ws.handshake", (event) => ((event.headers.authorization = "Bearer fresh"), delete event.headers["api-key"]))
    yield* hook("experimental.ws.send", (event) => (event.frame = JSON.stringify({ ...JSON.parse(event.frame), metadata: { tag: event.sessionID } })))
    yield* hook("experimental.ws.receive", (event) => (event.frame = event.frame.replace("hello", "HELLO")))

    yield* scenario(ctx, "case", function* () {
      const sessionID = yield* open(ctx, { providerID: "socket", id: "chat" })
      yield* turn(ctx, sessionID, "hi")
      const last = history(yield* ctx.session.context({ sessionID })).at(-1)
      return { authorization: headers.get("authorization"), apiKey: headers.get("api-key"), tagged: tag === sessionID, last }
    })
  }),
})
