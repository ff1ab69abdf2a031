// Runs the ten stages in OpenCode's dispatcher. Each line of input is a number of milliseconds to send events for, and
// is answered with the seconds per event.
import { PluginHooks } from "@opencode/core/plugin/hooks"
import { LayerNode } from "@opencode/util/effect/layer-node"
import { Effect, Exit, Stream } from "effect"
import { type Call, stages } from "./stages.ts"

const BATCH = 256

const call = (tool: string): Call => ({
  tool,
  sessionID: "ses_external",
  agent: "build",
  messageID: "msg_external",
  id: "call_external",
  input: { path: "src/main.rs" },
})

const main = Effect.gen(function* () {
  const hooks = yield* PluginHooks.Service
  for (const stage of stages) yield* hooks.register("tool", "execute.before", (event: Call) => Effect.sync(() => stage(event)))

  const edited = call("bash")
  yield* hooks.trigger("tool", "execute.before", edited)
  const refused = yield* Effect.exit(hooks.trigger("tool", "execute.before", call("run_unsafe")))
  if (edited.tool !== "shell" || Exit.isSuccess(refused)) throw new Error("the stages are not in force")

  const event = call("read")
  const measure = Effect.fnUntraced(function* (milliseconds: string) {
    const [began, slice] = [performance.now(), Number(milliseconds)]
    let made = 0
    for (; performance.now() - began < slice; made += BATCH) {
      for (let n = 0; n < BATCH; n++) yield* hooks.trigger("tool", "execute.before", event)
    }
    console.log((performance.now() - began) / 1000 / made)
  })
  yield* Stream.fromAsyncIterable(console, String).pipe(Stream.filter(Boolean), Stream.runForEach(measure))
})

await Effect.runPromise(main.pipe(Effect.scoped, Effect.provide(LayerNode.compile(PluginHooks.node))))
