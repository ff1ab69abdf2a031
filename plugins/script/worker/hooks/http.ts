// The events of the HTTP hooks, which hold a native Request and Response. A body crosses only as far as it is read.
import type { Plugin } from "../plugin.ts"
import { Export, type HostFunction } from "../values.ts"
import type { Shape } from "./run.ts"

/** Gives the next chunk in base64, or null at the end. */
type Pull = HostFunction<null, string | null>

interface WireMessage {
  headers: Record<string, string>
  body: Pull
}

interface WireRequest extends WireMessage {
  url: string
  method: string
  exchange?: string
}

/** The host's body behind each stream that nobody has read from. */
const untouched = new WeakMap<ReadableStream, Pull>()

/** The last requests that left a hook, since plugins key maps on the object and look it up with the response. */
const requests = new Map<string, Request>()
const REQUESTS_KEPT = 1024

function toStream(pull: Pull): ReadableStream<Uint8Array> {
  const source = {
    async pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      untouched.delete(stream)
      const chunk = await pull.call(null)
      if (chunk !== null) return controller.enqueue(Buffer.from(chunk, "base64"))
      controller.close()
      pull.release()
    },
    cancel: () => pull.release(),
  }
  const stream = new ReadableStream<Uint8Array>(source, { highWaterMark: 0 })
  untouched.set(stream, pull)
  return stream
}

function fromMessage(message: Request | Response, plugin: Plugin): { headers: object; body: unknown } {
  const { body } = message
  const headers = Object.fromEntries(message.headers)
  if (message.bodyUsed) throw new Error("a body was read and not replaced; read a clone, or set a new one")
  if (!body) return { headers, body: null }
  const original = body.locked ? undefined : untouched.get(body)
  if (original) {
    // The answer that hands it back is sent first.
    setImmediate(() => original.release())
    return { headers, body: original }
  }
  const reader = body.getReader()
  const next = async (): Promise<string | null> => {
    const { done, value } = await reader.read()
    return done ? null : Buffer.from(value).toString("base64")
  }
  return { headers, body: new Export(plugin, next) }
}

export const httpShape: Shape = (event, plugin) => {
  const sent = event.request as WireRequest
  const response = event.response as (WireMessage & { status: number }) | undefined
  const { url, method, headers, exchange = "" } = sent
  const hasBody = method !== "GET" && method !== "HEAD"
  event.request =
    (response && requests.get(exchange)) ??
    new Request(url, { method, headers, body: hasBody ? toStream(sent.body) : undefined })
  requests.delete(exchange)
  if (response)
    event.response = new Response(toStream(response.body), { status: response.status, headers: response.headers })

  return () => {
    if (response) {
      const edited = event.response as Response
      setImmediate(() => sent.body.release())
      return { ...event, request: sent, response: { status: edited.status, ...fromMessage(edited, plugin) } }
    }
    const edited = event.request as Request
    if (exchange) requests.set(exchange, edited)
    for (const oldest of requests.keys().take(Math.max(requests.size - REQUESTS_KEPT, 0))) requests.delete(oldest)
    return {
      ...event,
      request: { url: edited.url, method: edited.method, exchange: sent.exchange, ...fromMessage(edited, plugin) },
    }
  }
}
