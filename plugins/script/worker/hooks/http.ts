// The events of the HTTP hooks, which hold a native Request and Response. A body crosses only as far as it is read.
import { HostError, messageOf } from "../errors.ts"
import type { Callback, Plugin } from "../plugin.ts"
import { Cancellable, type Task } from "../task.ts"
import type { HttpRequest, HttpResponse } from "../types.ts"
import { Export, type HostFunction } from "../values.ts"
import type { Shape } from "./run.ts"

/** Gives the next chunk in base64, or null at the end. */
type Pull = HostFunction<null, string | null>

type WireRequest = Omit<HttpRequest, "body"> & { body: Pull }

export type WireResponse = Omit<HttpResponse, "body"> & { body: Pull }

/** The host's body behind each stream that nobody has read from. */
const untouched = new WeakMap<ReadableStream, { pull: Pull }>()

/** The last requests that left a hook, since plugins key maps on the object and look it up with the response. */
const requests = new Map<string, Request>()
const REQUESTS_KEPT = 1024

function toStream(pull: Pull): ReadableStream<Uint8Array> {
  const origin = { pull }
  let reading: Cancellable | undefined
  const source = {
    async pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      untouched.delete(stream)
      reading = new Cancellable()
      const chunk = await origin.pull.call(null, reading)
      if (chunk !== null) return controller.enqueue(Buffer.from(chunk, "base64"))
      controller.close()
      origin.pull.release()
    },
    cancel(): void {
      reading?.cancel()
      origin.pull.release()
    },
  }
  const stream = new ReadableStream<Uint8Array>(source, { highWaterMark: 0 })
  untouched.set(stream, origin)
  return stream
}

function fromMessage(message: Request | Response, plugin: Plugin): { headers: object; body: unknown } {
  const { body } = message
  const headers = Object.fromEntries(message.headers)
  if (message.bodyUsed) throw new Error("a body was read and not replaced; read a clone, or set a new one")
  if (!body) return { headers, body: null }
  const original = body.locked ? undefined : untouched.get(body)?.pull
  if (original) {
    // The answer names this function of the host, so it may be released only after the answer has been sent.
    setImmediate(() => original.release())
    return { headers, body: original }
  }
  const reader = body.getReader()
  const next = async (_: never, task: Task): Promise<string | null> => {
    task.onCancel(() => void reader.cancel().catch(() => {}))
    const { done, value } = await reader.read()
    return done ? null : Buffer.from(value).toString("base64")
  }
  return { headers, body: new Export(plugin, next) }
}

const toRequest = ({ url, method, headers, body }: WireRequest): Request =>
  new Request(url, { method, headers, body: method === "GET" || method === "HEAD" ? undefined : toStream(body) })

export const toResponse = ({ status, headers, body }: WireResponse): Response =>
  new Response([204, 205, 304].includes(status) ? null : toStream(body), { status, headers })

export const fromRequest = (request: Request, plugin: Plugin): object => ({
  url: request.url,
  method: request.method,
  ...fromMessage(request, plugin),
})

const fromResponse = (response: Response, plugin: Plugin): object => ({
  status: response.status,
  ...fromMessage(response, plugin),
})

/** Lets the host send a request through a `fetch`. Its body is text, as wrappers written for the AI SDK expect. */
export const exportFetch = (fetch: Callback, plugin: Plugin): Export<WireRequest> =>
  new Export(plugin, async (request: WireRequest, task: Task) => {
    const { url, method, headers } = request
    const body = (await toRequest(request).text()) || undefined
    const init = { method, headers, body, redirect: "manual", signal: task.signal }
    try {
      return fromResponse((await plugin.flavour.settle(fetch(url, init), task)) as Response, plugin)
    } catch (error) {
      throw new HostError({ type: "errored", plugin: plugin.id, message: messageOf(error) })
    }
  })

/** The `Request` that left this worker's request hook, with the headers as sent. A later stage may have replaced it. */
function recall(sent: WireRequest): Request | undefined {
  const request = requests.get(sent.exchange ?? "")
  requests.delete(sent.exchange ?? "")
  if (request?.url !== sent.url || request.method !== sent.method) return undefined
  for (const [name, value] of Object.entries(sent.headers)) request.headers.set(name, value)
  const origin = request.body && untouched.get(request.body)
  if (origin) origin.pull = sent.body
  return request
}

/** `Headers` sorts its names and puts them in lower case. This gives back the order and the case that were sent. */
function headersAsSent(headers: object, sent: Record<string, string>): object {
  const rest = new Map(Object.entries(headers))
  const entries: [string, unknown][] = []
  for (const name of Object.keys(sent)) {
    if (rest.has(name.toLowerCase())) entries.push([name, rest.get(name.toLowerCase())])
    rest.delete(name.toLowerCase())
  }
  return Object.fromEntries([...entries, ...rest])
}

/** The wire form of a request, in which what `Request` only normalised is as it was sent. */
function requestAsSent(request: Request, sent: WireRequest, plugin: Plugin): object {
  const { headers, body } = fromMessage(request, plugin)
  return {
    ...sent,
    url: request.url === URL.parse(sent.url)?.href ? sent.url : request.url,
    method: request.method === sent.method.toUpperCase() ? sent.method : request.method,
    headers: headersAsSent(headers, sent.headers),
    body,
  }
}

function responseAsSent(response: Response, sent: WireResponse | undefined, plugin: Plugin): object {
  const { headers, body } = fromMessage(response, plugin)
  return { status: response.status, headers: headersAsSent(headers, sent?.headers ?? {}), body }
}

export const httpRequestShape: Shape = (event, plugin) => {
  const sent = event.request as WireRequest
  event.request = toRequest(sent)
  const sentResponse = event.response as WireResponse | undefined
  if (sentResponse) event.response = toResponse(sentResponse)
  const earlier = event.fetch as HostFunction<object, WireResponse> | undefined
  const exposed =
    earlier &&
    ((url: string, init?: RequestInit) => earlier.call(fromRequest(new Request(url, init), plugin)).then(toResponse))
  if (exposed) event.fetch = exposed

  return () => {
    const { request, response, fetch } = event as { request: Request; response?: Response; fetch?: Callback }
    if (sent.exchange) requests.set(sent.exchange, request)
    for (const oldest of requests.keys().take(Math.max(requests.size - REQUESTS_KEPT, 0))) requests.delete(oldest)
    return {
      ...event,
      request: requestAsSent(request, sent, plugin),
      response: response && responseAsSent(response, sentResponse, plugin),
      fetch: fetch && (fetch === (exposed as unknown) ? earlier : exportFetch(fetch, plugin)),
    }
  }
}

export const httpResponseShape: Shape = (event, plugin) => {
  const sent = event.request as WireRequest
  // The request goes back as it came, so reading its body to the end must not release it.
  const lent = { ...sent, body: Object.create(sent.body, { release: { value() {} } }) as Pull }
  event.request = recall(lent) ?? toRequest(lent)
  const sentResponse = event.response as WireResponse
  event.response = toResponse(sentResponse)
  return () => {
    setImmediate(() => sent.body.release())
    return { ...event, request: sent, response: responseAsSent(event.response as Response, sentResponse, plugin) }
  }
}
