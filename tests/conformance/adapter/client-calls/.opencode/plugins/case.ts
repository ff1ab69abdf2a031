// The client works from setup and from a tool of the session that it prompts. A call that is not served is named.
import { tool, type Plugin } from "@opencode-ai/plugin"
import { conversation } from "../../kit/model.ts"
import { call, data, open, scenario, serveModel, storedText, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client, serverUrl }) => {
  const requests = serveModel([call("ask"), "Done."])
  const fromSetup = (await data(client.config.get())).model
  scenario(async () => {
    const path = { id: await open(client) }
    const unserved: any = await client.session.share({ path })
    const missing: any = await client.session.get({ path: { id: "ses_none" } })
    const headers = { authorization: `Basic ${btoa(`opencode:${process.env.CASE_PASSWORD}`)}` }
    const status = await (await fetch(new URL("/api/status", serverUrl), { headers })).text()

    await turn(client, path.id, "Noted.", { noReply: true })
    await turn(client, path.id, "", { noReply: true, parts: [{ type: "text", text: "For the user alone.", ignored: true }] })
    const [parked, calledAfterNoReply] = [await storedText(client, path.id), requests.length]
    await turn(client, path.id, "Go.")
    await data(client.session.create({ body: { parentID: path.id, title: "child" } }))
    return {
      unserved: { status: unserved.response.status, names: unserved.error.data.message.includes("client.session.share"), inStatus: status.includes("client.session.share") },
      missing: [missing.response.status, missing.error.name],
      parked,
      calledAfterNoReply,
      sent: conversation(requests[1]),
      children: (await data(client.session.children({ path }))).map(({ title }: any) => title),
      sessions: (await data(client.session.list())).length,
      last: (await data(client.session.messages({ path, query: { limit: 1 } }))).map(({ info }: any) => info.role),
      providers: (await data(client.provider.list())).connected,
      project: (await data(client.project.current())).worktree,
      path: (await data(client.path.get())).directory,
      tools: (await data(client.tool.ids())).includes("bash"),
      status: await data(client.session.status()),
      fromSetup,
    }
  })
  return {
    tool: {
      ask: tool({
        description: "Prompts its own session, and asks for permission",
        args: {},
        async execute(_, context) {
          await turn(client, context.sessionID, "From the tool.")
          const request = { permission: "bash", patterns: ["rm -r x"], always: [], metadata: {} }
          return context.ask(request).then(() => "allowed", (error) => error.message)
        },
      }),
    },
    "permission.ask": async ({ type }, output) => {
      if (type === "bash") output.status = "deny"
    },
  }
}
