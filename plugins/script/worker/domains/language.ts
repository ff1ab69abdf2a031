// One call of an AI SDK language model (LanguageModelV3): the host's request as its prompt, and its parts as chunks.
import { HostError, messageOf } from "../errors.ts"
import type { SharedList } from "../lists.ts"
import type { Plugin } from "../plugin.ts"
import { Cancellable, type Task } from "../task.ts"
import { Export } from "../values.ts"

type Fields = Record<string, unknown>

export interface ModelRequest {
  call: object
  route: {
    model: { id: string; modelID: string; providerID: string }
    package: string
    baseURL: string | null
    key: string | null
    headers: Record<string, string>
    settings: Fields
    body: Fields
    timeouts: object
  }
  system: { text: string }[]
  messages: SharedList
  tools: SharedList
  options: Fields
}

type Counts = Record<string, number | undefined>

interface StreamPart extends Fields {
  type: string
  usage?: { inputTokens?: Counts; outputTokens?: Counts }
  finishReason?: { unified?: string }
}

export interface Language {
  provider?: string
  doStream(options: object): PromiseLike<{ stream: ReadableStream<StreamPart> }>
}

interface Part extends Fields {
  native?: { aisdk?: unknown }
  result?: { type: string; value: unknown }
}

function toOutput({ type, value }: { type: string; value: unknown }): object {
  if (type === "error") return { type: typeof value === "string" ? "error-text" : "error-json", value }
  if (type !== "content") return { type, value }
  const toPiece = (piece: { type: string; uri: string; mime: string }): object => {
    if (piece.type === "text") return piece
    const [kind, data] = [piece.mime.startsWith("image/") ? "image" : "file", piece.uri.split(";base64,")[1]]
    return data ? { type: `${kind}-data`, data, mediaType: piece.mime } : { type: `${kind}-url`, url: piece.uri }
  }
  return { type, value: (value as Parameters<typeof toPiece>[0][]).map(toPiece) }
}

function toPart({ type, text, id, name, input, result, native, media, mediaType, filename }: Part): object[] {
  if (type === "text") return [{ type, text }]
  if (type === "reasoning") return [{ type, text, providerOptions: native?.aisdk }]
  if (type === "media") return [{ type: "file", data: URL.parse(String(media)) ?? media, mediaType, filename }]
  if (type === "tool-call") return [{ type, toolCallId: id, toolName: name, input }]
  return type === "tool-result" && result ? [{ type, toolCallId: id, toolName: name, output: toOutput(result) }] : []
}

function toOptions(request: ModelRequest, language: Language): object {
  const shared = {} as {
    messages: { role: string; content: Part[] }[]
    tools: Record<string, { description: string; input: unknown }>
  }
  request.messages.expose(shared, "messages")
  request.tools.expose(shared, "tools", true)
  const toMessage = ({ role, content }: { role: string; content: Part[] }): object => ({
    role,
    content: role === "system" ? content.map((part) => part.text).join("\n") : content.flatMap(toPart),
  })
  const { maxTokens, maxOutputTokens, stop, temperature, topP, topK, seed, frequencyPenalty, presencePenalty, ...own } =
    request.options
  const tools = Object.entries(shared.tools).map(([name, { description, input }]) => ({
    type: "function",
    name,
    description,
    inputSchema: input,
  }))
  return {
    prompt: [
      ...request.system.map(({ text }) => ({ role: "system", content: text })),
      ...shared.messages.map(toMessage),
    ],
    tools: tools.length > 0 ? tools : undefined,
    headers: request.route.headers,
    providerOptions: { [language.provider?.split(".")[0] ?? request.route.model.providerID]: own },
    maxOutputTokens: maxTokens ?? maxOutputTokens,
    stopSequences: stop,
    temperature,
    topP,
    topK,
    seed,
    frequencyPenalty,
    presencePenalty,
  }
}

function toUsage({ inputTokens = {}, outputTokens = {} }: NonNullable<StreamPart["usage"]>): object {
  const { total: sent = 0, cacheRead: read = 0, cacheWrite: write = 0 } = inputTokens
  const { total: written = 0, reasoning = 0 } = outputTokens
  const [input, output] = [Math.max(sent - read - write, 0), Math.max(written - reasoning, 0)]
  return { type: "usage", input, output, reasoning, cache: { read, write } }
}

const FINISHES = ["stop", "length", "tool-calls", "content-filter"]

async function* chunks(parts: ReadableStream<StreamPart>): AsyncGenerator<object> {
  const started = new Set<unknown>()
  // Providers put a block's signature on its start, on a delta or on its end.
  let metadata: unknown
  for await (const part of parts) {
    const { type, id, delta: text, toolName: name, toolCallId } = part
    if (type.startsWith("reasoning-"))
      metadata = part.providerMetadata ?? (type === "reasoning-start" ? undefined : metadata)
    if (part.providerExecuted) continue
    if (type === "error") throw part.error
    if (type === "text-delta" && text) yield { type: "text", text }
    if (type === "reasoning-delta" && text) yield { type: "reasoning", text }
    if (type === "reasoning-end") yield { type: "reasoning-end", native: { aisdk: metadata } }
    if (type === "tool-input-start" && started.add(id)) yield { type: "tool-start", id, name }
    if (type === "tool-input-delta" && started.has(id)) yield { type: "tool-arguments", id, text }
    if (type === "tool-call") {
      if (!started.has(toolCallId)) yield { type: "tool-start", id: toolCallId, name }
      yield { type: "tool-end", id: toolCallId, name, arguments: part.input || "{}" }
    }
    if (type === "finish") {
      if (part.usage) yield toUsage(part.usage)
      yield { type: "finish", reason: FINISHES.find((reason) => reason === part.finishReason?.unified) ?? "unknown" }
    }
  }
}

interface CallError {
  statusCode?: number
  responseHeaders?: object
  responseBody?: string
  data?: { failure?: object }
  cause?: CallError
}

/** The host classifies what a provider said. Any other throw is the plugin's own. */
async function toFailure(thrown: unknown, plugin: Plugin): Promise<object> {
  const error = (thrown ?? {}) as CallError
  const known = error.data?.failure ?? error.cause?.data?.failure
  if (known) return known
  if (thrown instanceof Error && !error.statusCode) {
    throw new HostError({ type: "errored", plugin: plugin.id, message: messageOf(thrown) })
  }
  const body = error.responseBody ?? (thrown instanceof Error ? messageOf(thrown) : JSON.stringify({ error: thrown }))
  return plugin.call("driver.classify", { status: error.statusCode, headers: error.responseHeaders, body })
}

/** Ends a call whose answer the host has let go of between two reads. */
const abandoned = new FinalizationRegistry<Cancellable>((abort) => abort.cancel())

/** The function from which the host reads the answer. `within` runs the model's own code. */
export function answer(
  language: Language,
  request: ModelRequest,
  plugin: Plugin,
  within: <T>(abort: Cancellable, work: () => T) => T,
): Export {
  const abort = new Cancellable()
  let reading: AsyncGenerator<object> | undefined
  const next = async (): Promise<object | null> => {
    reading ??= chunks((await language.doStream({ ...toOptions(request, language), abortSignal: abort.signal })).stream)
    const { done, value } = await reading.next()
    return done ? null : { Ok: value }
  }
  const pull = new Export(plugin, (_: never, task: Task) => {
    task.onCancel(() => abort.cancel())
    return within(abort, next).catch(async (error: unknown) => ({ Err: await toFailure(error, plugin) }))
  })
  abandoned.register(pull, abort)
  return pull
}
