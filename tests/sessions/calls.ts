// Makes each call on a session once.
import { Plugin } from "@opencode/plugin/effect"
import { Effect } from "effect"
import { scriptedModel } from "../../kit/model.ts"
import { history, scenario } from "../../kit/session-effect.ts"

export default Plugin.define({
  id: "case",
  effect: Effect.fn(function* (ctx: any) {
    const { session } = ctx
    const model = scriptedModel(["Looked.", "It parses.", "Linted.", "Four.", "Six."])
    yield* ctx.provider.transform(model.provider)
    const lint = ({ sessionID, prompt, delivery }: any) => session.prompt({ ...prompt, sessionID, text: `Lint ${prompt.text}`, delivery })
    yield* ctx.command.transform((commands: any) => commands.add({ name: "lint", execute: lint }))

    yield* scenario(ctx, "case", function* () {
      const sessionID = (yield* session.create({ title: "Audit" })).id
      yield* session.switchAgent({ sessionID, agent: "build" })
      yield* session.switchModel({ sessionID, model: model.ref })
      yield* session.rename({ sessionID, title: "Audit of the parser" })
      yield* session.prompt({ sessionID, text: "Look at the parser" })
      yield* session.wait({ sessionID })
      const aside = yield* session.generate({ sessionID, prompt: "What does it do?" })
      yield* session.command({ sessionID, command: "lint", arguments: "--strict" })
      yield* session.synthetic({ sessionID, text: `Noted: ${aside.text}`, delivery: "queue", resume: false })
      yield* session.wait({ sessionID })
      const info = yield* session.get({ sessionID })
      const answers = [
        yield* ctx.generate.text({ prompt: "Two and two?" }),
        yield* ctx.experimental.generate.text({ prompt: "And two more?", model: model.ref }),
      ]
      return {
        session: { title: info.title, agent: info.agent, provider: info.model.providerID },
        history: history(yield* session.context({ sessionID })),
        parked: (yield* session.inbox.list({ sessionID })).map((item: any) => item.payload.text),
        interrupted: (yield* session.interrupt({ sessionID })).interrupted,
        outside: answers.map((answer) => answer.text),
      }
    })
  }),
})
