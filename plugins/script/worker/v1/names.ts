// The built-in tools that v1 and v2 call, or whose arguments they call, by different names.

export type Fields = Record<string, unknown>

const TOOLS = new Map(Object.entries({ shell: "bash", subagent: "task", patch: "apply_patch" }))

/** By the tool's v2 name. */
const ARGUMENTS = new Map<string, [string, string][]>([
  ["read", [["path", "filePath"]]],
  ["edit", [["path", "filePath"]]],
  ["write", [["path", "filePath"]]],
  ["skill", [["id", "name"]]],
  [
    "subagent",
    [
      ["agent", "subagent_type"],
      ["sessionID", "task_id"],
    ],
  ],
])

export const v1Tool = (name: string): string => TOOLS.get(name) ?? name

export const v2Tool = (name: string): string => TOOLS.entries().find(([, old]) => old === name)?.[0] ?? name

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** `fields`, with the keys that `model` has too in the order that they have there. */
export function inOrderOf(model: Fields, fields: Fields): Fields {
  const shared = Object.keys(model).filter((key) => Object.hasOwn(fields, key))
  return { ...Object.fromEntries(shared.map((key) => [key, undefined])), ...fields }
}

function otherName(tool: string, name: string): string {
  const pair = ARGUMENTS.get(tool)?.find((each) => each.includes(name))
  return pair?.find((each) => each !== name) ?? name
}

/**
 * A v2 tool's arguments in the other version's spelling, either way. The two names trade places, so a call that has
 * both cannot show a guard one value and give the tool another.
 */
export function renameArguments<T>(tool: string, input: T): T {
  if (!ARGUMENTS.has(tool) || !isFields(input)) return input
  return Object.fromEntries(Object.entries(input).map(([name, value]) => [otherName(tool, name), value])) as T
}

/** Like `renameArguments`, for the JSON Schema of the arguments. */
export function renameInSchema(tool: string, schema: unknown): unknown {
  if (!ARGUMENTS.has(tool) || !isFields(schema)) return schema
  const required = (schema.required as string[] | undefined)?.map((name) => otherName(tool, name))
  return { ...schema, properties: renameArguments(tool, schema.properties), required }
}
