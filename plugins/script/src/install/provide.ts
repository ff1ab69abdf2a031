// Turns the installed packages into the folder on a worker's NODE_PATH: `bun provide.ts NODE_MODULES`, run in it.
//
// Importing `effect` as published parses some 300 files. Here the common modules are compiled to a few bytecode
// bundles in which a module runs when it is first asked for, and each package's `exports` point at small files that
// ask. Every module is in exactly one bundle, so all ways to import it share one instance.

import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"

const modules = resolve(process.argv[2] ?? "node_modules")
const provided = process.cwd()
/** Hidden, so that no bundle is taken for a package of its name. */
const bundles = join(provided, ".bundles")

/** The modules that each bundle offers. A worker reads a bundle whole, so what is used together is kept together. */
const BUNDLES: Record<string, string[]> = {
  "effect-core": "Effect Cause Exit Scope Fiber Deferred Ref Data Layer".split(" ").map((name) => `effect/${name}`),
  "effect-stream": ["effect/Stream", "effect/Logger", "effect/Schedule"],
  "effect-schema": [
    "effect/Schema",
    "effect/encoding",
    "@opencode/plugin/promise/tool",
    ...subpaths("@opencode/schema"),
  ],
  "effect-rest": ["@opencode/schema", ...subpaths("effect")],
  zod: ["zod", "zod/v4", "zod/v4/core", "@opencode-ai/plugin", "@opencode-ai/plugin/tool"],
  sdk: ["@opencode-ai/sdk", "@opencode-ai/sdk/client", "@opencode-ai/sdk/server"],
}
/** Modules that only gather others, none of which should run before it is used. */
const BARRELS = ["effect", "@opencode/plugin", "@opencode/plugin/effect"]

/** The bundle that holds each file. */
const homes = new Map<string, string>()
/** For each package, the subpaths that are served from a bundle. */
const packages = new Map<string, Record<string, string>>()

const quote = JSON.stringify

function locate(specifier: string, from: string = dirname(modules)): string {
  return Bun.resolveSync(specifier, from)
}

function subpaths(name: string): string[] {
  const files = readdirSync(join(modules, name, "dist")).filter((file) => file.endsWith(".js") && file !== "index.js")
  return files.map((file) => `${name}/${file.slice(0, -3)}`)
}

function write(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text)
}

/** An expression for the exports of a bundled `file`, in a module of `folder`. */
function load(file: string, folder: string, loader = "require"): string {
  const bundle = `./${relative(folder, join(bundles, `${homes.get(file)}.cjs`))}`
  return `${loader}(${quote(bundle)})[${quote(relative(modules, file))}]()`
}

/** The files that `roots` import, directly or not, and that are in no bundle yet. */
function unbundled(roots: string[]): Set<string> {
  const barrels = BARRELS.map((specifier) => locate(specifier))
  const scanner = new Bun.Transpiler({ loader: "js" })
  const files = new Set(roots.filter((file) => !homes.has(file)))
  for (const file of files) {
    for (const { path, kind } of scanner.scanImports(source(file))) {
      // Packages in CommonJS and Bun's own modules are left to the bundler.
      const target = kind === "import-statement" ? locate(path, dirname(file)) : ""
      if (target.startsWith(modules) && !homes.has(target) && !barrels.includes(target)) files.add(target)
    }
  }
  return files
}

/** A file's text, as it is bundled. */
function source(file: string): string {
  // Bytecode cannot hold `import.meta`, and under Bun its `env` is the process's.
  const text = readFileSync(file, "utf8").replaceAll("import.meta?.env", "process.env")
  // The barrel would bring in every module, so they are imported one by one.
  return text.replace(/^import \{([^}]*)\} from "effect";/gm, (_, list: string) => {
    const imports = list.split(",").map((item) => {
      const [name = "", alias = name] = item.trim().split(" as ")
      if (/^[A-Z]/.test(name)) return `import * as ${alias} from "effect/${name}";`
      return `import {${item}} from "effect/Function";`
    })
    return imports.join("")
  })
}

/** Makes `files` fetch what an earlier bundle holds from there, in place of taking in a copy. */
function useEarlierBundles(build: Bun.PluginBuilder, files: Set<string>): void {
  build.onResolve({ filter: /./ }, ({ path, importer }) => {
    const file = files.has(importer) ? locate(path, dirname(importer)) : path
    return homes.has(file) ? { path: `${file}.cjs`, namespace: "bundled" } : undefined
  })
  build.onLoad({ filter: /./, namespace: "bundled" }, ({ path }) => {
    const file = path.slice(0, -".cjs".length)
    return { contents: `module.exports = ${load(file, bundles, "runtimeRequire")}`, loader: "js" }
  })
  build.onLoad({ filter: /\.js$/ }, ({ path }) =>
    files.has(path) ? { contents: source(path), loader: "js" } : undefined,
  )
}

async function bundle(name: string, specifiers: string[]): Promise<void> {
  const files = unbundled(specifiers.map((specifier) => locate(specifier)))
  const table = [...files].map((file) => `${quote(relative(modules, file))}: () => require(${quote(file)}),`)
  const entry = join(bundles, `${name}.js`)
  write(entry, `module.exports = {${table.join("\n")}}`)
  await Bun.build({
    entrypoints: [entry],
    outdir: bundles,
    naming: "[name].cjs",
    target: "bun",
    format: "cjs",
    bytecode: true,
    // Names stay, for stack traces and for the classes that print their own.
    minify: { whitespace: true, syntax: true },
    // A `require` that the bundler does not follow.
    banner: "var runtimeRequire = require;",
    plugins: [{ name: "earlier bundles", setup: (build) => useEarlierBundles(build, files) }],
  })
  for (const file of files) homes.set(file, name)
}

/**
 * Serves `specifier` from a new file, whose text is made for the folder that it is in. The file's path mirrors the
 * specifier, because Bun before 1.5 ignores `exports` on NODE_PATH.
 */
function serve(specifier: string, extension: string, text: (folder: string) => string): void {
  const [, name = "", subpath = ""] = /^((?:@[^/]+\/)?[^/]+)(.*)$/.exec(specifier) ?? []
  const file = `.${subpath || "/index"}.${extension}`
  const path = join(provided, name, file)
  write(path, text(dirname(path)))
  packages.set(name, { ...packages.get(name), [`.${subpath}`]: file })
}

/** A stand-in for a namespace. Its first use loads the real one, which then replaces it in the importers too. */
const LAZY = `const lazy = (load) => new Proxy({}, {
  get: (_, key) => load()[key],
  has: (_, key) => key in load(),
  ownKeys: () => Object.keys(load()),
  getOwnPropertyDescriptor: (_, key) =>
    Object.hasOwn(load(), key) ? { value: load()[key], enumerable: true, configurable: true } : undefined,
})`

async function barrel(specifier: string): Promise<void> {
  const file = locate(specifier)
  const exports: Record<string, unknown> = await import(file)
  const statements = [
    ...source(file)
      .replace(/\/\*[^]*?\*\//g, "")
      .matchAll(/^export (\* as \w+|\{[^}]*\}) from "(.*)"/gm),
  ]
  serve(specifier, "mjs", (folder) => {
    const lines = statements.flatMap(([, clause = "", from = ""]) => {
      const target = locate(from, dirname(file))
      if (!homes.has(target)) return [`export ${clause} from ${quote(relative(folder, target))}`]
      const whole = clause.startsWith("*")
      const names = whole ? [clause.slice("* as ".length)] : (clause.match(/\w+/g) ?? [])
      return names.map((name) => {
        const value = whole ? load(target, folder) : `${load(target, folder)}.${name}`
        const bind = `($${name} = ${value})`
        const first = typeof exports[name] === "function" ? `(...args) => ${bind}(...args)` : `lazy(() => ${bind})`
        return `let $${name} = ${first}; export { $${name} as ${name} }`
      })
    })
    return [LAZY, ...lines].join("\n")
  })
}

/** Every subpath that a package exports, with its file. */
function published(real: string, exports: Record<string, string | { import?: string } | null>): [string, string][] {
  const closed = Object.keys(exports)
    .filter((key) => !exports[key])
    .map((key) => new Bun.Glob(key.replace(/\*$/, "**")))
  return Object.entries(exports).flatMap(([key, value]): [string, string][] => {
    const [before, after] = (typeof value === "string" ? value : value?.import)?.split("*") ?? []
    if (!before) return []
    if (after === undefined) return [[key, join(real, before)]]
    const files = [...new Bun.Glob(after ? `**/*${after}` : "*.js").scanSync(join(real, before))]
    return files
      .filter((file) => file !== "index.js")
      .map((file): [string, string] => [
        key.replace("*", file.slice(0, file.length - after.length)),
        join(real, before, file),
      ])
      .filter(([subpath]) => !(subpath in exports) && !closed.some((pattern) => pattern.match(subpath)))
  })
}

/** Completes a package with links to its real files, for the subpaths that are not served. */
function link(name: string, served: Record<string, string>): void {
  const [real, folder] = [join(modules, name), join(provided, name)]
  const { version, exports } = JSON.parse(readFileSync(join(real, "package.json"), "utf8"))
  const all: Record<string, string> = { ...served, "./package.json": "./package.json" }
  for (const [subpath, file] of published(real, exports).filter(([subpath]) => !(subpath in all))) {
    all[subpath] = `${subpath}/index.js`
    mkdirSync(join(folder, subpath), { recursive: true })
    symlinkSync(relative(join(folder, subpath), file), join(folder, all[subpath]))
  }
  write(join(folder, "package.json"), quote({ name, version, exports: all }))
}

for (const [name, specifiers] of Object.entries(BUNDLES)) await bundle(name, specifiers)
for (const specifier of Object.values(BUNDLES).flat()) {
  serve(specifier, "cjs", (folder) => `module.exports = ${load(locate(specifier), folder)}`)
}
for (const specifier of BARRELS) await barrel(specifier)
for (const [name, served] of packages) link(name, served)
