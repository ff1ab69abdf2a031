// The socket to the host: calls in both directions, with the frames of one turn of the event loop sharing a write.
import type { Socket } from "bun"
import { HostError, toWire } from "./errors.ts"
import { format, splitter, type Frame } from "./frame.ts"
import { forget } from "./lists.ts"
import { Task, currentTask, tasks, type Cancellable } from "./task.ts"
import type { WireError } from "./types.ts"
import { decode, encode, release } from "./values.ts"

const MAIN_SOCKET = 3

/** An error that could not be sent whole is cut to this many characters. */
const MAX_MESSAGE = 10_000

/** Once this many frames have gathered they are written, so that the host can start on them while more are made. */
const BATCH = 16

let socket: Socket
let gathered = ""
let gatheredFrames = 0
let isFlushDue = false
/** What the socket has had no room for. */
const backlog: Buffer[] = []

let lastID = 0
const waiting = new Map<number, (answer: Frame) => void>()

/** The host's calls that have not been answered, by id. */
export const running = new Map<number, Task>()

export function send(line: string): void {
  gathered += line
  if (++gatheredFrames === BATCH) write()
  if (isFlushDue) return
  isFlushDue = true
  process.nextTick(flush)
}

function flush(): void {
  isFlushDue = false
  write()
}

function write(): void {
  if (gathered) backlog.push(Buffer.from(gathered))
  gathered = ""
  gatheredFrames = 0
  for (let next = backlog[0]; next; next = backlog[0]) {
    const written = Math.max(socket.write(next), 0)
    if (written < next.length) {
      backlog[0] = next.subarray(written)
      return
    }
    backlog.shift()
  }
}

export function unwrap(answer: Frame): Frame {
  if (answer.verb === "fail") throw new HostError(JSON.parse(answer.body) as WireError)
  return answer
}

/** Calls `method` of the host. `subject` is a plugin's number, or the handle of a function. */
export function call<T>(method: string, subject: number, input: unknown, caller?: Cancellable): Promise<T> {
  const task = currentTask()
  // A tool reaches other tools through functions of the host.
  const received = method === "fn" ? task?.received : undefined
  const answered = new Promise<Frame>((resolve, reject) => {
    const { attachments, body } = received ? received.encode(input) : encode(input)
    const id = ++lastID
    waiting.set(id, resolve)
    send(format("call", id, `${method} ${subject} ${task?.depth ?? 0}`, attachments, body))
    caller?.onCancel(() => {
      if (!waiting.delete(id)) return
      send(format("cancel", id))
      reject(new DOMException("the call was cancelled", "AbortError"))
    })
  })
  return answered.then((answer) => {
    const output = decode<T>(unwrap(answer))
    if (!answer.attachments) received?.add(answer.body, output)
    return output
  })
}

function succeed(id: number, task: Task, value: unknown): void {
  task.depth = 0
  if (task.isCancelled) return
  try {
    const { attachments, body } = task.received ? task.received.encode(value) : encode(value)
    send(format("ok", id, task.times, attachments, body))
  } catch (unwritable) {
    const message = `it returned something that is not JSON: ${toWire(unwritable).message}`
    fail(id, task, new HostError({ type: "invalid", message: message.slice(0, MAX_MESSAGE) }))
  }
}

function fail(id: number, task: Task, error: unknown): void {
  task.depth = 0
  if (task.isCancelled) return
  try {
    const { attachments, body } = encode(toWire(error))
    send(format("fail", id, String(task.index), attachments, body))
  } catch {
    // The error is too long, or its data is not JSON. The start of its message can always be sent.
    fail(id, task, new HostError({ type: "errored", message: toWire(error).message.slice(0, MAX_MESSAGE) }))
  }
}

function answerLater(id: number, task: Task, result: Promise<unknown>): void {
  running.set(id, task)
  result.then(
    (value) => {
      running.delete(id)
      succeed(id, task, value)
    },
    (error: unknown) => {
      running.delete(id)
      fail(id, task, error)
    },
  )
}

type Serve = (frame: Frame, task: Task) => unknown

function begin(frame: Frame, serve: Serve): void {
  const { id } = frame
  const task = new Task()
  try {
    const result = tasks.run(task, serve, frame, task)
    if (result instanceof Promise) answerLater(id, task, result)
    else succeed(id, task, result)
  } catch (error) {
    fail(id, task, error)
  }
}

export async function connect(serve: Serve): Promise<void> {
  const take = splitter((frame) => {
    switch (frame.verb) {
      case "call":
        return begin(frame, serve)
      case "cancel":
        running.get(frame.id)?.cancel()
        running.delete(frame.id)
        return
      case "release":
        return release(frame.id)
      case "forget":
        return forget(JSON.parse(frame.body) as number[])
      default: {
        const resolve = waiting.get(frame.id)
        waiting.delete(frame.id)
        // An answer that nobody waits for is decoded all the same, so that the functions in it get released.
        if (resolve) resolve(frame)
        else decode(frame)
      }
    }
  })
  const handlers = {
    open: (opened: Socket) => void (socket = opened),
    data(_: Socket, bytes: Buffer): void {
      // All the answers to these bytes go out in the one write below.
      isFlushDue = true
      take(bytes)
      flush()
    },
    drain: flush,
    close: () => process.exit(0),
  }
  // Bun takes a descriptor here, though the overloads in its types leave that form out.
  await Bun.connect({ fd: MAIN_SOCKET, socket: handlers } as unknown as Bun.UnixSocketOptions<undefined>)
}
