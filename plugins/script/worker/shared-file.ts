// A file that the host can read while this process is blocked, or after it has died. Its `shared_file` module has the
// layout. The file is mapped into memory, so that a note there needs no system call.
import { writeSync } from "node:fs"
import { currentTask } from "./task.ts"

/** The host opens the file as this descriptor. */
const FILE = 5
const HEADER_BYTES = 32
const OUTBOX_BYTES = 32 << 10

const { buffer } = Bun.mmap(`/dev/fd/${FILE}`)

const counters = new Uint32Array(buffer, 0, 4)
const RUNNING_PLUGIN = 0
const EVENTS_IN_HAND = 1
const OUTBOX_START = 2
const OUTBOX_END = 3

const calls = new Float64Array(buffer, 16, 2)
const LAST_BEGUN = 0
const RUNNING_CALL = 1

/** Frames gather here before they are written, so that the host can fetch them if slow work or a crash comes first. */
export const outbox: Buffer = Buffer.from(buffer, HEADER_BYTES, OUTBOX_BYTES)

/** Says where the outbox starts and ends, among all the bytes that this worker sends. */
export const noteOutboxStart = (position: number): void => void Atomics.store(counters, OUTBOX_START, position)
export const noteOutboxEnd = (position: number): void => void Atomics.store(counters, OUTBOX_END, position)

/** This must come before any of the call's code runs, since the host sends on a call that was not begun. */
export function noteCallBegins(id: number): void {
  calls[LAST_BEGUN] = id
  calls[RUNNING_CALL] = id
}

export function noteNoCallRuns(): void {
  calls[RUNNING_CALL] = 0
}

export function countEventsInHand(change: 1 | -1): void {
  Atomics.add(counters, EVENTS_IN_HAND, change)
}

let isShared = false

export function trackRunningPlugin(): void {
  isShared = true
}

export function noteRunningPlugin(plugin: number | undefined): void {
  if (isShared && plugin !== undefined) counters[RUNNING_PLUGIN] = plugin
}

process.on("exit", () => {
  const task = currentTask()
  noteRunningPlugin(task?.plugin?.number)
  if (task) calls[RUNNING_CALL] = task.id
})

export function exitWithCause(cause: string): never {
  writeSync(FILE, cause, HEADER_BYTES + OUTBOX_BYTES)
  process.exit(70)
}
