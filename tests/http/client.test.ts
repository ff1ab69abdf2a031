// OpenCode's own client, as published, against a server that runs `fixture.ts`.
import { describe, expect, test } from "bun:test"
import { OpenCode } from "@opencode/client"
import { OpenCode as Strict } from "@opencode/client/effect"
import { Effect } from "effect"
import { FetchHttpClient, HttpClient, HttpClientRequest } from "effect/http"

const [baseUrl, directory] = [process.env.SERVER_URL!, process.cwd()]
const authorization = `Basic ${btoa(`opencode:${process.env.OPENCODE_SERVER_PASSWORD}`)}`
const client: any = OpenCode.make({ baseUrl, headers: { authorization } })
const model = { providerID: "scripted", id: "chat" }

const ids = (list: any) => (list.data ?? list).map((entry: any) => entry.id ?? entry.name)
const failure = (call: Promise<unknown>) => call.then(() => "it succeeded", (error) => ({ ...error, message: error.message }))
const open = async (more = {}) => ({ sessionID: (await client.session.create({ title: "test", model, ...more })).id })

async function said(session: object) {
  await client.experimental.session.wait(session)
  const answers = (await client.session.context(session)).filter((message: any) => message.type === "assistant")
  return answers.at(-1).content[0].text
}

/** Subscribes, and gives a function that waits for the next event of a type. */
async function listen() {
  const events = client.event.subscribe()[Symbol.asyncIterator]()
  const next = async (type: string) => {
    for (;;) {
      const { value } = await events.next()
      if (value.type === type) return value
    }
  }
  await next("server.connected")
  return { next, [Symbol.asyncDispose]: () => events.return() }
}

describe("the domains", () => {
  test("list what the plugin added, with the location", async () => {
    const lists = {
      review: client.agent.list,
      greet: client.command.list,
      portal: client.integration.list,
      idle: client.mcp.list,
      chat: client.model.list,
      fixture: client.plugin.list,
      scripted: client.provider.list,
      here: client.reference.list,
      tidy: client.skill.list,
      wiki: client.websearch.providers,
    }
    for (const [id, list] of Object.entries(lists)) {
      const answer = await list({ location: { directory } })
      expect(ids(answer)).toContain(id)
      expect(answer.location).toEqual({ directory })
    }
  })

  test("give single entries, and take lists in a query", async () => {
    expect((await client.agent.get({ agentID: "review" })).data.description).toBe("Finds bugs")
    expect((await client.provider.get({ providerID: "scripted" })).data.id).toBe("scripted")
    expect((await client.model.default()).data).toMatchObject(model)
    expect(ids(await client.model.list({ types: ["chat", "image"] }))).toEqual(["chat"])
    expect(ids(await client.model.list({ types: ["image"] }))).toEqual([])
  })

  test("search the web and read version control", async () => {
    expect((await client.websearch.query({ query: "otters" })).data.results[0].title).toBe("otters")
    expect((await client.vcs.get()).data.branch.current).toBe("trunk")
    expect((await client.vcs.base()).data).toBeNull()
    expect((await client.vcs.branch.list({ limit: 1 })).data).toEqual(["trunk"])
    expect((await client.vcs.status()).data[0].file).toBe("a.txt")
    expect((await client.vcs.diff({ mode: "working", context: 2 })).data[0].patch).toBe("+a")
  })

  test("make and remove worktrees", async () => {
    const projectID = (await client.location.get()).project.id
    const made = await client.worktree.create({ projectID, directory: "trees", name: "one" })
    expect((await client.worktree.list({ projectID }))[0]).toMatchObject(made)
    await client.worktree.remove({ projectID, ...made, force: false })
    await client.worktree.refresh({ projectID })
    expect(await client.worktree.list({ projectID })).toHaveLength(1)
    expect(await failure(client.worktree.remove({ projectID, ...made, force: false }))).toMatchObject({
      _tag: "WorktreeError",
      data: { message: expect.stringContaining("not a listed worktree") },
    })
  })
})

describe("a session", () => {
  test("answers a prompt, and streams the answer", async () => {
    await using events = await listen()
    const session = await open()
    expect(await client.session.prompt({ ...session, text: "hi" })).toMatchObject({ ...session, type: "user" })
    expect((await events.next("session.text.delta")).data).toMatchObject({ ...session, delta: "heard user: hi" })
    expect(await said(session)).toBe("heard user: hi")
    const page = await client.message.list({ ...session, limit: 1, order: "asc" })
    expect(page.data[0].text).toBe("hi")
    expect((await client.message.list({ ...session, limit: 1, cursor: page.cursor.next })).data[0].type).toBe("assistant")
  })

  test("is changed, listed and removed", async () => {
    const session = await open({ location: { directory } })
    const child = await open({ parentID: session.sessionID })
    await client.session.update({ ...session, title: "renamed" })
    await client.session.switchAgent({ ...session, agent: "review" })
    await client.session.switchModel({ ...session, model })
    expect(await client.session.get(session)).toMatchObject({ title: "renamed", agent: "review", model })
    expect(ids(await client.session.list({ parentID: session.sessionID, directory }))).toEqual([child.sessionID])
    expect(ids(await client.session.list({ parentID: null, search: "renamed", archived: false, limit: 5 }))).toEqual([session.sessionID])
    await client.session.remove(session)
    expect(await failure(client.session.get(child))).toMatchObject({ _tag: "SessionNotFoundError", ...child })
  })

  test("takes commands, synthetic messages, side questions and a compaction", async () => {
    const session = await open()
    await client.session.synthetic({ ...session, text: "parked", resume: false })
    expect(await client.session.inbox.list(session)).toHaveLength(1)
    await client.session.command({ ...session, name: "greet", text: "ada" })
    expect(await said(session)).toContain("hello ada")
    expect((await client.session.generate({ ...session, prompt: "aside" })).text).toBe("heard user: aside")
    expect((await client.experimental.generate.text({ prompt: "alone", model })).text).toBe("heard user: alone")
    await client.session.compact(session)
    await client.experimental.session.wait(session)
    expect((await client.session.context(session))[0].type).toBe("compaction")
  })

  test("is interrupted", async () => {
    const session = await open()
    await client.session.prompt({ ...session, text: "hang" })
    expect(await client.session.interrupt({ ...session, resume: false })).toEqual({ interrupted: true })
    await client.experimental.session.wait(session)
    expect((await client.session.get(session)).outcome).toBe("interrupted")
  })

  test("waits for the reply to a permission request", async () => {
    await using events = await listen()
    const session = await open()
    await client.session.prompt({ ...session, text: "read" })
    const request = (await events.next("permission.asked")).data
    const which = { ...session, requestID: request.id }
    expect(await client.permission.list(session)).toEqual([request])
    expect(await client.permission.get(which)).toEqual(request)
    await client.permission.reply({ ...which, decision: "reject", message: "not that file" })
    expect(await said(session)).toContain("not that file")
  })
})

test("an integration is connected by key and by OAuth", async () => {
  const portal = { integrationID: "portal" }
  const labels = async () => (await client.integration.get(portal)).data.connections.map((one: any) => one.label)
  await client.integration.connect.key({ ...portal, key: "secret", label: "by key" })
  const begin = async (label: string) => {
    const { attemptID } = (await client.integration.oauth.connect({ ...portal, methodID: "paste", label })).data
    return { ...portal, attemptID }
  }
  const [attempt, abandoned] = [await begin("by code"), await begin("never")]
  expect((await client.integration.oauth.status(attempt)).data.status).toBe("pending")
  await client.integration.oauth.complete({ ...attempt, code: "1234" })
  await client.integration.oauth.cancel(abandoned)
  expect(await failure(client.integration.oauth.status(abandoned))).toMatchObject({ _tag: "IntegrationAttemptNotFoundError", ...abandoned })
  expect(await labels()).toEqual(["by code", "by key"])

  const [byKey, byCode] = ids(await client.credential.list()).map((credentialID: string) => ({ credentialID }))
  await client.credential.activate(byKey)
  await client.credential.update({ ...byKey, label: "renamed" })
  expect(await labels()).toEqual(["renamed", "by code"])
  await client.credential.remove(byCode)
  expect(await labels()).toEqual(["renamed"])
})

test("rpc gives results, events and typed errors", async () => {
  await using events = await listen()
  const methods = { invert: {}, misreport: {}, absent: {} }
  const calculator = client.rpc({ id: "calculator", methods, events: {} })
  expect(await calculator.invert(4)).toBe(0.25)
  expect((await events.next("rpc.calculator.inverted")).data).toEqual({ n: 4 })
  expect(await failure(calculator.invert(0))).toEqual({ type: "by_zero", message: "Zero has no inverse", data: { n: 0 } })
  expect(await failure(calculator.invert("four"))).toMatchObject({ type: "rpc.invalid_input" })
  expect(await failure(calculator.misreport(1))).toMatchObject({ type: "rpc.invalid_output" })
  expect(await failure(calculator.absent(1))).toMatchObject({ type: "rpc.method_not_found" })
  expect(await failure(client.rpc({ id: "nobody", methods }).invert(1))).toMatchObject({ type: "rpc.unavailable" })
})

test("errors have the tags and fields that the client declares", async () => {
  const session = await open()
  const cases: [() => Promise<unknown>, string, object][] = [
    [() => OpenCode.make({ baseUrl }).agent.list(), "UnauthorizedError", {}],
    [() => client.agent.get({ agentID: "x" }), "AgentNotFoundError", { agentID: "x" }],
    [() => client.provider.get({ providerID: "x" }), "ProviderNotFoundError", { providerID: "x" }],
    [() => client.integration.get({ integrationID: "x" }), "IntegrationNotFoundError", { integrationID: "x" }],
    [() => client.integration.oauth.connect({ integrationID: "portal", methodID: "x" }), "IntegrationMethodNotFoundError", { integrationID: "portal", methodID: "x" }],
    [() => client.session.create({ parentID: "ses_x" }), "SessionNotFoundError", { sessionID: "ses_x" }],
    [() => client.session.command({ ...session, name: "x", text: "" }), "CommandNotFoundError", { command: "x" }],
    [() => client.session.command({ ...session, name: "broken", text: "" }), "CommandExecutionError", { command: "broken" }],
    [() => client.session.prompt({ ...session, text: 5 }), "InvalidRequestError", {}],
    [() => client.session.list({ cursor: "x" }), "InvalidCursorError", {}],
    [() => client.permission.reply({ ...session, requestID: "per_x", decision: "once" }), "PermissionNotFoundError", { requestID: "per_x" }],
    [() => client.worktree.list({ projectID: "x" }), "ProjectNotFoundError", { projectID: "x" }],
    [() => client.credential.activate({ credentialID: "x" }), "InvalidRequestError", {}],
    [() => client.experimental.generate.text({ prompt: "", model: { ...model, id: "x" } }), "ModelNotFoundError", { providerID: "scripted", modelID: "x" }],
  ]
  for (const [call, _tag, fields] of cases) expect(await failure(call())).toMatchObject({ _tag, ...fields })
})

test("the Effect client, which checks answers against OpenCode's schemas, accepts them", async () => {
  const run = Effect.gen(function* () {
    const http = HttpClient.mapRequest(yield* HttpClient.HttpClient, HttpClientRequest.setHeader("authorization", authorization))
    const strict: any = yield* Effect.provideService(Strict.make({ baseUrl }), HttpClient.HttpClient, http)
    for (const domain of ["agent", "command", "integration", "mcp", "model", "plugin", "provider", "reference", "skill"]) {
      expect(ids(yield* strict[domain].list())).toEqual(ids(yield* Effect.promise(() => client[domain].list())))
    }
    const session = { sessionID: (yield* strict.session.create({ title: "strict", model })).id }
    yield* strict.session.prompt({ ...session, text: "hi" })
    yield* strict.experimental.session.wait(session)
    expect((yield* strict.session.context(session)).map((message: any) => message.type)).toEqual(["user", "assistant", "idle"])
    expect(yield* Effect.flip(strict.agent.get({ agentID: "x" }))).toMatchObject({ _tag: "AgentNotFoundError" })
  })
  await Effect.runPromise(Effect.provide(run, FetchHttpClient.layer) as Effect.Effect<void>)
})

test("a request for another directory is refused, however it is named", async () => {
  const location = { directory: `${directory}/kit` }
  const header = (path: string) => ({ headers: { "x-opencode-directory": encodeURIComponent(path) } })
  expect(ids(await client.skill.list({}, header(directory)))).toContain("tidy")
  for (const call of [
    () => client.agent.list({ location }),
    () => client.session.list(location),
    () => client.session.create({ location }),
    () => client.skill.list({}, header(location.directory)),
  ]) {
    expect(await failure(call())).toMatchObject({ _tag: "InvalidRequestError", message: expect.stringContaining(`serves only ${directory}`) })
  }
})
