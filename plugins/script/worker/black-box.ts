// A file that the host reads once this process has died or hung, to learn why and through whom.
import { writeSync } from "node:fs"
import { currentTask } from "./task.ts"

const FILE = 5
let culprit = new Uint32Array(1)

/** From now on, keeps the number of the plugin whose code last ran in the file. That is a store, not a system call. */
export function trackCulprit(): void {
  culprit = new Uint32Array(Bun.mmap(`/dev/fd/${FILE}`).buffer, 0, 1)
  process.on("exit", () => blame(currentTask()?.plugin?.number))
}

export function blame(plugin: number | undefined): void {
  if (plugin !== undefined) culprit[0] = plugin
}

export function lastWords(cause: string): never {
  writeSync(FILE, cause, culprit.byteLength)
  process.exit(70)
}
