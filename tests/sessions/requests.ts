// Edits a request at each stage on its way to a provider, and the response on its way back.
import { Plugin } from "@opencode/plugin/effect"
import { Effect } from "effect"
import { offered, scriptedModel, systemText } from "../../kit/model.ts"
import { until } from "../../kit/report.ts"
import { scenario, turn } from "../../kit/session-effect.ts"

export default Plugin.define({
  id: "case",
  effect: Effect.fn(function* (ctx: any) {
    const model = scriptedModel([])
    const responseHeaders = new Set<string>()
    const hook = (name: string, edit: (event: any) => unknown, providerID?: string) =>
      ctx.session.hook(name, (event: any) => Effect.sync(() => edit(event)), providerID && { providerID })

    yield* ctx.provider.transform(model.provider)
    yield* ctx.session.hook("context", () => Effect.void)
    yield* hook("context", ({ system, tools }) => (system.push({ type: "text", text: "Change nothing." }), delete tools.write))
    yield* ctx.session.hook("compaction", (event: any) =>
      Effect.map(Effect.delay(Effect.succeed(event.messages.length), 1), (count) => void (event.result = { summary: `${count} messages` })),
    )
    yield* hook("model.request", ({ headers }) => (headers["x-team"] = "audit"), "scripted")
    yield* hook("model.request", ({ headers }) => (headers["x-elsewhere"] = "yes"), "another")
    yield* hook("http.request", ({ request, sessionID, kind }) => {
      request.headers.set("x-session", sessionID)
      if (kind === "title") request.headers.set("x-urgency", "low")
    })
    yield* hook("http.response", (event) => {
      const { body, status, headers } = event.response
      event.response = new Response(body, { status, headers: [...headers, ["x-team", "audit"]] })
    })
    yield* hook("http.response", ({ response }) => responseHeaders.add(response.headers.get("x-team")))

    yield* scenario(ctx, "case", function* () {
      const sessionID = (yield* ctx.session.create({ model: model.ref })).id
      yield* turn(ctx, sessionID, "Audit this")
      const title = yield* Effect.promise(() => until(() => model.requests.find((request) => !request.body.tools)))
      const step = model.requests.find((request) => request !== title)!
      yield* ctx.session.compact({ sessionID })
      yield* ctx.session.wait({ sessionID })
      return {
        system: systemText(step).endsWith("Change nothing."),
        tools: { read: offered(step, "read") !== null, write: offered(step, "write") !== null },
        headers: {
          "x-team": step.headers["x-team"],
          "x-elsewhere": step.headers["x-elsewhere"] ?? null,
          "x-own-session": step.headers["x-session"] === sessionID,
        },
        titleHeader: title?.headers["x-urgency"],
        responseHeaders: [...responseHeaders],
        summary: (yield* ctx.session.context({ sessionID }))[0].summary,
      }
    })
  }),
})
