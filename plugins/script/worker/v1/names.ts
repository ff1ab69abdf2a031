// Translating the names of built-in tools and their arguments between v1 and v2, by the host's table.
import { host } from "../host.ts"

export type Fields = Record<string, unknown>

/** What v1 calls a tool or an action of v2. */
export const v1Tool = (name: string): string => host.v1Tools.find(({ v2 }) => v2 === name)?.v1 ?? name

export const v2Tool = (name: string): string => host.v1Tools.find(({ v1 }) => v1 === name)?.v2 ?? name

/** The action that permission rules know a tool by. */
export const v2Action = (name: string): string =>
  host.v1Tools.find(({ v1, v2 }) => v1 === name || v2 === name)?.action ?? name

/** The pairs of names of a v2 tool's renamed arguments. */
const renamedArguments = (tool: string): string[][] => host.v1Tools.find(({ v2 }) => v2 === tool)?.arguments ?? []

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** `fields`, with the keys that `model` has too in the order that they have there. */
export function inOrderOf(model: Fields, fields: Fields): Fields {
  const shared = Object.keys(model).filter((key) => Object.hasOwn(fields, key))
  return { ...Object.fromEntries(shared.map((key) => [key, undefined])), ...fields }
}

function otherName(tool: string, name: string): string {
  const pair = renamedArguments(tool).find((each) => each.includes(name))
  return pair?.find((each) => each !== name) ?? name
}

/**
 * A v2 tool's arguments in the other version's spelling, either way. The two names trade places, so a call that has
 * both cannot show a guard one value and give the tool another.
 */
export function renameArguments<T>(tool: string, input: T): T {
  if (renamedArguments(tool).length === 0 || !isFields(input)) return input
  return Object.fromEntries(Object.entries(input).map(([name, value]) => [otherName(tool, name), value])) as T
}

/** Like `renameArguments`, for the JSON Schema of the arguments. */
export function renameInSchema(tool: string, schema: unknown): unknown {
  if (renamedArguments(tool).length === 0 || !isFields(schema)) return schema
  const required = (schema.required as string[] | undefined)?.map((name) => otherName(tool, name))
  return { ...schema, properties: renameArguments(tool, schema.properties), required }
}
