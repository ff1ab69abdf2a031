// Writing frames to the host. Those of one turn of the event loop share a write.
import type { Socket } from "bun"
import { noteOutboxEnd, noteOutboxStart, outbox } from "./shared-file.ts"

/** Once this many frames have gathered they are written, so that the host can start on them while more are made. */
const BATCH = 16

/** A UTF-16 unit takes at most this many bytes. */
const MAX_BYTES_PER_UNIT = 3

let socket: Socket
/** How many bytes came before those in the outbox, modulo 2³². */
let position = 0
let gatheredBytes = 0
let gatheredFrames = 0
let isFlushDue = false
/** What the socket has had no room for. */
const backlog: Buffer[] = []

export function sendTo(opened: Socket): void {
  socket = opened
}

export const hasBacklog = (): boolean => backlog.length > 0

export function send(line: string): void {
  const mostBytes = line.length * MAX_BYTES_PER_UNIT
  if (gatheredBytes + mostBytes > outbox.length) write()
  if (mostBytes > outbox.length) return sendLarge(Buffer.from(line))
  gatheredBytes += outbox.write(line, gatheredBytes)
  noteOutboxEnd(position + gatheredBytes)
  if (++gatheredFrames === BATCH) write()
  if (isFlushDue) return
  isFlushDue = true
  process.nextTick(flush)
}

function sendLarge(bytes: Buffer): void {
  backlog.push(bytes)
  advance(bytes.length)
  noteOutboxEnd(position)
  write()
}

/** Promises a call of `flush`, so that frames need not schedule one. */
export function willFlush(): void {
  isFlushDue = true
}

export function flush(): void {
  isFlushDue = false
  write()
}

function write(): void {
  writeBacklog()
  if (gatheredBytes === 0) return
  const written = hasBacklog() ? 0 : Math.max(socket.write(outbox, 0, gatheredBytes), 0)
  if (written < gatheredBytes) backlog.push(Buffer.from(outbox.subarray(written, gatheredBytes)))
  advance(gatheredBytes)
  gatheredBytes = 0
  gatheredFrames = 0
}

function advance(bytes: number): void {
  position = (position + bytes) >>> 0
  noteOutboxStart(position)
}

function writeBacklog(): void {
  for (let next = backlog[0]; next; next = backlog[0]) {
    const written = Math.max(socket.write(next), 0)
    if (written < next.length) {
      backlog[0] = next.subarray(written)
      return
    }
    backlog.shift()
  }
}
