// Prints the members of both plugin APIs, as the packages' type declarations have them.
// `bun members.ts TYPESCRIPT_PACKAGE SUPPLIED_NODE_MODULES`
import type * as TypeScript from "typescript"

const [compiler, modules] = process.argv.slice(2) as [string, string]
const ts: typeof TypeScript = require(compiler)
const files = {
  promise: `${modules}/@opencode/plugin/dist/promise/plugin.d.ts`,
  effect: `${modules}/@opencode/plugin/dist/effect/plugin.d.ts`,
  v1: `${modules}/@opencode-ai/plugin/dist/index.d.ts`,
  sdk: `${modules}/@opencode-ai/sdk/dist/gen/types.gen.d.ts`,
}
const options = { module: ts.ModuleKind.Preserve, target: ts.ScriptTarget.ESNext, strict: true, types: [] }
const program = ts.createProgram(Object.values(files), options)
const checker = program.getTypeChecker()
const members = new Set<string>()

function declared(file: string, name: string): TypeScript.Type {
  const module = checker.getSymbolAtLocation(program.getSourceFile(file)!)!
  return checker.getDeclaredTypeOfSymbol(checker.getExportsOfModule(module).find((each) => each.name === name)!)
}

const fields = (type: TypeScript.Type): [string, TypeScript.Type][] =>
  type.getProperties().flatMap((each) => (each.name.startsWith("_") ? [] : [[each.name, checker.getTypeOfSymbol(each)]]))

/** Adds each function in `type`, by its path. Hooks and editors are told by the argument of their generic type. */
function walk(path: string, type: TypeScript.Type): void {
  const [argument] = type.aliasTypeArguments ?? []
  const domain = path.split(".").slice(1, -1).join(".")
  if (path.endsWith(".hook")) return fields(argument!).forEach(([name]) => members.add(`hook:${domain}.${name}`))
  if (path.endsWith(".transform")) walk(`editor.${domain}`, argument!)
  const isData = /^ctx\.(app|location|options)$/.test(path)
  if (isData || type.getCallSignatures().length > 0) members.add(path)
  if (!isData) for (const [name, member] of fields(type)) walk(`${path}.${name}`, member)
}

for (const file of [files.promise, files.effect]) walk("ctx", declared(file, "Context"))
for (const [name] of fields(declared(files.v1, "Hooks"))) members.add(`hooks.${name}`)
for (const [name] of fields(declared(files.v1, "ToolContext"))) members.add(`context.${name}`)
for (const [name, type] of fields(declared(files.v1, "PluginInput"))) {
  members.add(`input.${name}`)
  if (name === "client") walk(name, type)
}
for (const event of (declared(files.sdk, "Event") as TypeScript.UnionType).types) {
  members.add(`event:${(checker.getTypeOfSymbol(event.getProperty("type")!) as TypeScript.StringLiteralType).value}`)
}
console.log([...members].join("\n"))
