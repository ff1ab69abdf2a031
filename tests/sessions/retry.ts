// A retry policy that hurries one failure, gives a refused request a second chance, and gives up early.
import { Plugin } from "@opencode/plugin/effect"
import { Effect } from "effect"
import { scriptedModel } from "../../kit/model.ts"
import { open, scenario, turn } from "../../kit/session-effect.ts"

function decide({ error, attempt, decision }: any): object {
  if (error.status === 429) return { retry: true, delay: 10 }
  if (attempt === 2 && error.type === "provider.invalid-request") return { retry: true, delay: 0 }
  return attempt > 2 ? { retry: false } : decision
}

export default Plugin.define({
  id: "case",
  effect: Effect.fn(function* (ctx: any) {
    const model = scriptedModel([{ status: 400 }, { status: 429 }, { status: 500 }])
    const seen: string[] = []
    yield* ctx.provider.transform(model.provider)
    yield* ctx.session.hook("retry", (event: any) =>
      Effect.sync(() => (seen.push(`${event.attempt}: ${event.error.status}`), (event.decision = decide(event)))),
    )
    yield* scenario(ctx, "case", function* () {
      return { outcome: yield* turn(ctx, yield* open(ctx, model.ref), "go"), seen, requests: model.requests.length }
    })
  }),
})
