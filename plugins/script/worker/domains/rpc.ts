// The host checks calls against JSON Schemas. Here values only pass through the plugin's own codecs, if it has any.
import { HostError, messageOf } from "../errors.ts"
import type { Callback, Plugin } from "../plugin.ts"
import { codecOf } from "../schemas.ts"
import { following, type Cancellable, type Task } from "../task.ts"
import { Export, type HostFunction } from "../values.ts"
import { subscribe, type BusEvent } from "./event.ts"
import type { Domain } from "./mod.ts"

interface Method {
  input: unknown
  output: unknown
  errors?: Record<string, unknown>
}

interface Definition {
  id: string
  methods: Record<string, Method>
  events?: Record<string, { schema: unknown }>
}

interface Offer {
  emit: HostFunction<[string, unknown], void>
  dispose: HostFunction<null, void>
}

interface Options {
  signal?: AbortSignal
}

class RpcError extends Error {
  constructor(
    readonly type: string,
    message: string,
    readonly data?: unknown,
  ) {
    super(message)
  }
}

const mapValues = <T, U>(
  record: Record<string, T> | undefined,
  map: (value: T, name: string) => U,
): Record<string, U> =>
  Object.fromEntries(Object.entries(record ?? {}).map(([name, value]) => [name, map(value, name)]))

const failingAs = (type: string, convert: () => unknown): Promise<unknown> =>
  Promise.try(convert).catch((error: unknown) => Promise.reject(new RpcError(type, messageOf(error))))

/** Effect Schema writes "no value" as `null` in JSON. */
const decoded = (schema: unknown, json: unknown, plugin: Plugin): unknown =>
  codecOf(schema, "input", plugin).decode(isEffect(schema) ? (json ?? null) : json)
const isEffect = (schema: unknown): boolean => Object(schema) === schema && "ast" in (schema as object)
/** Decodes what a service sent. Its sender has applied a Standard Schema already, so only an Effect Schema is applied. */
const received = (schema: unknown, json: unknown, plugin: Plugin): unknown =>
  isEffect(schema) ? decoded(schema, json, plugin) : json

/** A schema that is left out allows anything. */
const described = (schema: unknown, side: "input" | "output", plugin: Plugin): unknown =>
  codecOf(schema, side, plugin).json ?? true

function serve(method: Method, handler: Callback, plugin: Plugin): Export<{ input?: unknown }> {
  const error = (type: string, message: string, data?: unknown): RpcError => new RpcError(type, message, data)
  return new Export(plugin, async ({ input }, task: Task) => {
    try {
      const value = await failingAs("rpc.invalid_input", () => decoded(method.input, input, plugin))
      const result = await plugin.flavour.settle(handler(value, { error, signal: task.signal }), task)
      if (result instanceof RpcError) throw result
      return {
        output: await failingAs("rpc.invalid_output", () => codecOf(method.output, "output", plugin).encode(result)),
      }
    } catch (thrown) {
      // An RpcError with a cause is the failure of a call that the handler made, and not one of this method's errors.
      if (!(thrown instanceof RpcError) || thrown.cause) throw thrown
      const data = await codecOf(method.errors?.[thrown.type], "output", plugin).encode(thrown.data)
      return { error: { type: thrown.type, message: thrown.message, data } }
    }
  })
}

function register(definition: Definition, handlers: Record<string, Callback>, plugin: Plugin): unknown {
  return plugin.flavour.register(async () => {
    const offer = await plugin.call<Offer>("rpc.register", {
      id: definition.id,
      events: mapValues(definition.events, ({ schema }) => described(schema, "output", plugin)),
      methods: mapValues(definition.methods, (method, name) => ({
        input: described(method.input, "input", plugin),
        output: described(method.output, "output", plugin),
        errors: mapValues(method.errors, (schema) => described(schema, "output", plugin)),
        handler:
          typeof handlers[name] === "function" ? serve(method, handlers[name].bind(handlers), plugin) : undefined,
      })),
    })
    const emit = (name: string, data: unknown): unknown =>
      plugin.flavour.lift(
        async () =>
          void (await offer.emit.call([
            name,
            await codecOf(definition.events?.[name]?.schema, "output", plugin).encode(data),
          ])),
      )
    return { events: { emit }, dispose: async () => void (await offer.dispose.call(null)) }
  })
}

function client({ id, methods, events }: Definition, plugin: Plugin): object {
  async function call(name: string, method: Method, input: unknown, caller?: Cancellable): Promise<unknown> {
    try {
      const { output } = await plugin.call<{ output?: unknown }>("rpc.call", { rpcID: id, method: name, input }, caller)
      return await received(method.output, output, plugin)
    } catch (error) {
      if (!(error instanceof HostError) || !error.data) throw error
      const { type, message, data } = error.data as RpcError
      throw Object.assign(new RpcError(type, message, await received(method.errors?.[type], data, plugin)), {
        cause: error,
      })
    }
  }

  async function* read(name: string, reader: Cancellable): AsyncGenerator<BusEvent> {
    const declared = events?.[name]
    if (!declared) throw new Error(`the rpc service "${id}" has no event "${name}"`)
    const type = `rpc.${id}.${name}`
    for await (const event of subscribe(plugin, [type], reader)) {
      if (event.type === type)
        yield { ...event, data: (await received(declared.schema, event.data, plugin)) as BusEvent["data"] }
      else plugin.warn(`it reads ${type} too slowly, and has missed some`)
    }
  }

  function on(name: string, handler: Callback, options?: Options): () => void {
    const reader = following(options?.signal)
    const report = (error: unknown): void =>
      plugin.warn(`its listener for rpc.${id}.${name} failed: ${messageOf(error)}`)
    const listen = async (): Promise<void> => {
      for await (const event of read(name, reader))
        await Promise.try(() => plugin.flavour.settle(handler(event), reader)).catch(report)
    }
    listen().catch(report)
    return () => reader.cancel()
  }

  return {
    ...mapValues(
      methods,
      (method, name) => (input: unknown, options?: Options) =>
        plugin.flavour.lift((caller) => call(name, method, input, caller), options?.signal),
    ),
    events: {
      on,
      subscribe: (name: string, options?: Options) =>
        plugin.flavour.stream((reader) => read(name, reader), options?.signal),
    },
  }
}

export const rpc: Domain = {
  extend: (members, plugin) =>
    Object.assign((definition: Definition) => client(definition, plugin), members, {
      register: (definition: Definition, handlers: Record<string, Callback>) => register(definition, handlers, plugin),
    }),
}
