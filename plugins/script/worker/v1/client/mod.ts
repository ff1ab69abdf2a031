// The `client` of a v1 plugin: the real SDK client, whose requests are answered here from the host's operations.
import { AsyncLocalStorage } from "node:async_hooks"
import type * as Sdk from "@opencode-ai/sdk/client"
import { HostError, messageOf } from "../../errors.ts"
import { host } from "../../host.ts"
import type { Bridge } from "../bridge.ts"
import { events } from "../events.ts"
import { projectRoutes } from "./project.ts"
import { sessionRoutes } from "./session.ts"

export { project } from "./project.ts"

export interface Call<Body = never> {
  bridge: Bridge
  /** The values of the path's parameters. */
  path: [string, string]
  query: URLSearchParams
  body: Body
}

/** By method and path, with `*` for a parameter. The first that fits answers. */
export type Routes = Record<string, (call: Call) => unknown>

const STATUSES: Record<string, [number, string]> = { not_found: [404, "NotFoundError"], invalid: [400, "BadRequest"] }

const ROUTES = Object.entries({ ...sessionRoutes, ...projectRoutes }).map(
  ([route, serve]) => [new RegExp(`^${route.replaceAll("*", "([^/]+)")}$`), serve] as const,
)

const failure = (status: number, name: string, message: string): Response =>
  Response.json({ name, data: { message } }, { status })

async function answer(bridge: Bridge, request: Request): Promise<Response> {
  const { pathname, searchParams: query } = new URL(request.url)
  const route = `${request.method} ${pathname}`
  await bridge.admission()
  for (const [pattern, serve] of ROUTES) {
    const path = pattern.exec(route)?.slice(1).map(decodeURIComponent) as Call["path"] | undefined
    if (!path) continue
    try {
      const body = JSON.parse((await request.text()) || "{}") as never
      const data = await serve({ bridge, path, query, body })
      return data === undefined ? new Response(null, { status: 204 }) : Response.json(data)
    } catch (error) {
      const [status, name] = (error instanceof HostError && STATUSES[error.type]) || [500, "UnknownError"]
      return failure(status, name, messageOf(error))
    }
  }
  const name = callers.getStore() ?? route.replace(/\b(ses|msg|per)_\w+/g, "{id}")
  const problem = `it calls ${name}, which hookyard does not serve; docs/compatibility.md lists the calls that work`
  bridge.warn(new RegExp(RegExp.escape(name.replace(/^client/, ""))), problem)
  return failure(501, "UnknownError", problem)
}

/** The method of the client that a request comes from. */
const callers = new AsyncLocalStorage<string>()

/** Makes each method of the client note its own name. */
function nameCalls(group: object, path: string): void {
  const members = group as Record<string, unknown>
  for (const name of [...Object.keys(group), ...Object.getOwnPropertyNames(Object.getPrototypeOf(group))]) {
    const member = members[name]
    if (name === "constructor" || name === "_client") continue
    if (typeof member !== "function") nameCalls(member as object, `${path}.${name}`)
    else members[name] = (options: unknown) => callers.run(`${path}.${name}`, () => member.call(group, options))
  }
}

export function createClient(bridge: Bridge, url: URL): Sdk.OpencodeClient {
  const { createOpencodeClient } = import.meta.require("@opencode-ai/sdk/client") as typeof Sdk
  const fetch = (request: Request): Promise<Response> => answer(bridge, request)
  const client = createOpencodeClient({ baseUrl: url.origin, directory: host.location.directory, fetch })
  nameCalls(client, "client")
  // The SDK reads streams with the global `fetch`, whatever it is given.
  const stream = (options?: { signal?: AbortSignal | null }): ReturnType<typeof events> =>
    events(bridge, AbortSignal.any([bridge.stopping.signal, ...(options?.signal ? [options.signal] : [])]))
  const located = async function* (each: ReturnType<typeof events>): AsyncGenerator<object> {
    for await (const payload of each) yield { directory: host.location.directory, payload }
  }
  Object.assign(client.event, { subscribe: async (options?: object) => ({ stream: stream(options) }) })
  Object.assign(client.global, { event: async (options?: object) => ({ stream: located(stream(options)) }) })
  return client
}
