// The three ways in which a plugin may describe a value: JSON Schema, Effect Schema and Standard Schema.
import type * as EffectSchema from "effect/Schema"
import { HostError, messageOf } from "./errors.ts"
import type { Plugin } from "./plugin.ts"

interface Standard {
  vendor: string
  validate(value: unknown): Validated | Promise<Validated>
  jsonSchema?: Record<Side, (options: { target: string }) => object>
}

interface Validated {
  value?: unknown
  issues?: readonly { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] }[]
}

type Side = "input" | "output"

export interface Codec {
  /** Describes the JSON form. The host validates against this. */
  json: unknown
  /** From JSON to what the plugin's code takes. */
  decode(value: unknown): unknown
  /** From what the plugin's code gives to JSON. */
  encode(value: unknown): unknown
}

const same = (value: unknown): unknown => value
const converted = { input: new WeakMap<object, Codec>(), output: new WeakMap<object, Codec>() }

export function codecOf(schema: unknown, side: Side, plugin: Plugin): Codec {
  const isRich = Object(schema) === schema && ("ast" in (schema as object) || "~standard" in (schema as object))
  if (!isRich) return { json: schema, decode: same, encode: same }
  const rich = schema as { ast?: unknown; "~standard": Standard }
  let codec = converted[side].get(rich)
  if (!codec)
    converted[side].set(rich, (codec = rich.ast ? fromEffect(rich as never, plugin) : fromStandard(rich, side, plugin)))
  return codec
}

const invalid = (message: string): HostError => new HostError({ type: "invalid", message })

function fromEffect(schema: EffectSchema.Codec<unknown, unknown>, plugin: Plugin): Codec {
  const Schema = plugin.require<typeof EffectSchema>("effect/Schema")
  const { schema: root, definitions } = Schema.toJsonSchemaDocument(schema, { onExcessProperty: "ignore" })
  const asJson = Schema.toCodecJson(schema)
  const [decode, encode] = [Schema.decodeUnknownPromise(asJson), Schema.encodeUnknownPromise(asJson)]
  // Models want an object at the top: not a reference, nor the "anything but null" that an empty struct stands for.
  const named = typeof root.$ref === "string" ? definitions[root.$ref.replace("#/$defs/", "")] : undefined
  const fields = (schema as { fields?: object }).fields
  const top = fields && Object.keys(fields).length === 0 ? { type: "object", properties: {} } : (named ?? root)
  return {
    json: Object.keys(definitions).length > 0 ? { ...top, $defs: definitions } : top,
    decode: (value) => decode(value).catch((error: unknown) => Promise.reject(invalid(messageOf(error)))),
    encode,
  }
}

function fromStandard(schema: { "~standard": Standard }, side: Side, plugin: Plugin): Codec {
  const standard = schema["~standard"]
  const zod = (): object =>
    plugin
      .require<{ toJSONSchema(schema: unknown, options: object): object }>("zod")
      .toJSONSchema(schema, { io: side, unrepresentable: "any" })
  const described = standard.jsonSchema?.[side]({ target: "draft-2020-12" }) ?? ("_zod" in schema ? zod() : {})
  const check = async (value: unknown): Promise<unknown> => {
    const { issues, value: checked } = await standard.validate(value)
    if (!issues) return checked
    const where = (path: NonNullable<typeof issues>[number]["path"] = []): string =>
      path.map((step) => String(typeof step === "object" ? step.key : step)).join(".")
    throw invalid(issues.map(({ path, message }) => `${where(path)}: ${message}`).join("; "))
  }
  return { json: { ...described, $schema: undefined }, decode: check, encode: check }
}
