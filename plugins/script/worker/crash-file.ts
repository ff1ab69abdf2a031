// A file that the host reads once this process has died or hung, to learn the cause and whose code was running.
import { writeSync } from "node:fs"
import { currentTask } from "./task.ts"

/** The host opens the file as this descriptor. */
const FILE = 5
let runningPlugin = new Uint32Array(1)

/** Maps the start of the file into memory, so that noting the running plugin there needs no system call. */
export function trackRunningPlugin(): void {
  runningPlugin = new Uint32Array(Bun.mmap(`/dev/fd/${FILE}`).buffer, 0, 1)
  process.on("exit", () => noteRunningPlugin(currentTask()?.plugin?.number))
}

export function noteRunningPlugin(plugin: number | undefined): void {
  if (plugin !== undefined) runningPlugin[0] = plugin
}

export function exitWithCause(cause: string): never {
  writeSync(FILE, cause, runningPlugin.byteLength)
  process.exit(70)
}
