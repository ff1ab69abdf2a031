// Importing a plugin's files, and telling which flavour it is.
import { existsSync, readFileSync } from "node:fs"
import { dirname, extname, resolve } from "node:path"
import { format } from "node:util"
import type { Loader } from "bun"
import { trackRunningPlugin } from "./shared-file.ts"
import { withStack } from "./errors.ts"
import { recognise } from "./flavours/mod.ts"
import { greet, host } from "./host.ts"
import { Plugin } from "./plugin.ts"
import { currentTask, type Task } from "./task.ts"
import type { ImportRequest, Imported } from "./types.ts"

type Sources = Imported["sources"]

const plugins = new Map<number, Plugin>()
const pinned: Sources = {}
/** The local files that the import under way has read. */
let loaded: Sources = {}
/** Imports take turns, so that it is clear which files belong to which plugin. */
let previous: Promise<unknown> | undefined

export function pluginNumbered(number: number): Plugin {
  const plugin = plugins.get(number)
  if (!plugin) throw new Error(`no plugin ${number} has been imported`)
  return plugin
}

export function importPlugin(number: number, request: ImportRequest, task: Task): Promise<Imported> {
  if (!previous) prepare(request)
  const imported = Promise.resolve(previous).then(async () => {
    const { entry, name } = request
    Object.assign(pinned, request.pinned)
    if (Object.keys(request.pinned).some((path) => !existsSync(path))) resolveDeletedFiles()
    const sources: Sources = {}
    loaded = sources
    try {
      const plugin = new Plugin(number, entry, name)
      plugin.enter(task)
      await recognise(plugin, (await import(entry)) as Record<string, unknown>, sources)
      plugins.set(number, plugin)
      return { id: plugin.id, flavour: plugin.flavour.name, sources }
    } catch (error) {
      throw withStack(error, [entry, ...Object.keys(sources)])
    }
  })
  previous = imported.catch(() => {})
  return imported
}

/** Runs before the first import. From then on, Bun's loader records each local file, or gives its pinned text. */
function prepare({ host: greeting, isShared }: ImportRequest): void {
  greet(greeting)
  const filter = new RegExp(
    `^(?!${RegExp.escape(dirname(host.provided))}/|.*/node_modules/).*\\.([cm]?[jt]s|[jt]sx|json)$`,
  )
  Bun.plugin({
    name: "local sources",
    setup: (build) =>
      void build.onLoad({ filter }, ({ path }) => ({
        contents: (loaded[path] = pinned[path] ?? readFileSync(path, "utf8")),
        loader: extname(path).replace(/^\.[cm]?/, "") as Loader,
      })),
  })
  if (!isShared) return
  trackRunningPlugin()
  for (const level of ["log", "info", "warn", "error", "debug"] as const) {
    const print = console[level]
    console[level] = (...parts: unknown[]) => print(`[${currentTask()?.plugin?.id ?? "?"}] ${format(...parts)}`)
  }
}

/** Lets imports find pinned files that are no longer on disk, as when a plugin restarts during a build of its folder. */
function resolveDeletedFiles(): void {
  Bun.plugin({
    name: "deleted sources",
    setup: (build) =>
      void build.onResolve({ filter: /^\.{0,2}\// }, ({ path, importer }) => {
        const base = resolve(dirname(importer), path)
        const found = [
          base,
          base.replace(/\.js$/, ".ts"),
          ...[".ts", ".js", "/index.ts", "/index.js"].map((end) => base + end),
        ].find((each) => each in pinned)
        return found ? { path: found } : undefined
      }),
  })
}
