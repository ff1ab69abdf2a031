// The socket to the host: calls in both directions, with the frames of one turn of the event loop sharing a write.
import type { Socket } from "bun"
import { HostError, toWire, type WireError } from "./errors.ts"
import { format, splitter, type Frame } from "./frame.ts"
import { forget } from "./lists.ts"
import { Task, currentTask, tasks, type Cancellable } from "./task.ts"
import { decode, encode, release } from "./values.ts"

const MAIN_SOCKET = 3

/** So many frames are written without waiting for more, so that the host works on them while the worker goes on. */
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
    if (written < next.length) return void (backlog[0] = next.subarray(written))
    backlog.shift()
  }
}

export function unwrap(answer: Frame): Frame {
  if (answer.verb === "fail") throw new HostError(JSON.parse(answer.body) as WireError)
  return answer
}

/** Calls `method` of the host. `subject` is a plugin's number, or the handle of a function. */
export function call<T>(method: string, subject: number, input: unknown, caller?: Cancellable): Promise<T> {
  return new Promise<Frame>((resolve, reject) => {
    const { attachments, body } = encode(input)
    const id = ++lastID
    waiting.set(id, resolve)
    send(format("call", id, `${method} ${subject} ${currentTask()?.depth ?? 0}`, attachments, body))
    caller?.onCancel(() => {
      if (!waiting.delete(id)) return
      send(format("cancel", id))
      reject(new DOMException("the call was cancelled", "AbortError"))
    })
  }).then((answer) => decode<T>(unwrap(answer)))
}

function answer(id: number, task: Task, verb: "ok" | "fail", value: unknown): void {
  task.depth = 0
  if (task.isCancelled) return
  try {
    const { attachments, body } = encode(verb === "ok" ? value : toWire(value))
    send(format(verb, id, verb === "ok" ? task.note : String(task.index), attachments, body))
  } catch (unwritable) {
    const message =
      verb === "ok" ? `it returned something that is not JSON: ${toWire(unwritable).message}` : toWire(value).message
    answer(
      id,
      task,
      "fail",
      new HostError({ type: verb === "ok" ? "invalid" : "errored", message: message.slice(0, 10_000) }),
    )
  }
}

function answerLater(id: number, task: Task, result: Promise<unknown>): void {
  running.set(id, task)
  const finish = (verb: "ok" | "fail") => (value: unknown) => (running.delete(id), answer(id, task, verb, value))
  result.then(finish("ok"), finish("fail"))
}

type Serve = (frame: Frame, task: Task) => unknown

function begin(frame: Frame, serve: Serve): void {
  const { id } = frame
  const task = new Task()
  try {
    const result = tasks.run(task, serve, frame, task)
    if (!(result instanceof Promise)) return answer(id, task, "ok", result)
    answerLater(id, task, result)
  } catch (error) {
    answer(id, task, "fail", error)
  }
}

export async function connect(serve: Serve): Promise<void> {
  const take = splitter((frame) => {
    switch (frame.verb) {
      case "call":
        return begin(frame, serve)
      case "cancel":
        running.get(frame.id)?.cancel()
        return void running.delete(frame.id)
      case "release":
        return release(frame.id)
      case "forget":
        return forget(JSON.parse(frame.body) as number[])
      default:
        // Decoding an answer that nobody waits for lets the functions in it be collected and released.
        ;(waiting.get(frame.id) ?? decode)(frame)
        waiting.delete(frame.id)
    }
  })
  const handlers = {
    open: (opened: Socket) => void (socket = opened),
    data(_: Socket, bytes: Buffer): void {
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
