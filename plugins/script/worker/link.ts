// The socket to the host: calls in both directions.
import type { Socket } from "bun"
import { HostError, toWire } from "./errors.ts"
import { format, splitter, type Frame } from "./frame.ts"
import { forget } from "./lists.ts"
import { flush, hasBacklog, send, sendTo, willFlush } from "./output.ts"
import { noteCallBegins, noteNoCallRuns } from "./shared-file.ts"
import { Task, currentTask, tasks, type Cancellable } from "./task.ts"
import type { WireError } from "./types.ts"
import { decode, encode, release } from "./values.ts"

const MAIN_SOCKET = 3

/** An error that could not be sent whole is cut to this many characters. */
const MAX_MESSAGE = 10_000

let lastID = 0
const waiting = new Map<number, (answer: Frame) => void>()

/** The host's calls that have not been answered, by id. */
export const running = new Map<number, Task>()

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

let serve: Serve
/** The frames that have been read. Those before `nextFrame` have been acted on. */
let arrived: Frame[] = []
let nextFrame = 0
/** The calls among them that were cancelled before their turn. */
const withdrawn = new Set<number>()

/** Gives true if the call is still running. */
function begin(frame: Frame): boolean {
  const { id } = frame
  const task = new Task(id)
  noteCallBegins(id)
  try {
    const result = tasks.run(task, serve, frame, task)
    if (result instanceof Promise) {
      answerLater(id, task, result)
      return true
    }
    succeed(id, task, result)
  } catch (error) {
    fail(id, task, error)
  }
  noteNoCallRuns()
  return false
}

/** Gives true if this may have left microtasks to run. */
function actOn(frame: Frame): boolean {
  switch (frame.verb) {
    case "call":
      if (withdrawn.size === 0 || !withdrawn.has(frame.id)) return begin(frame)
      // The host counts the lists in it as sent, and its functions have to be released.
      decode(frame)
      return false
    case "cancel":
      withdrawn.delete(frame.id)
      running.get(frame.id)?.cancel()
      return running.delete(frame.id)
    case "release":
      release(frame.id)
      return false
    case "forget":
      forget(JSON.parse(frame.body) as number[])
      return false
    default: {
      const resolve = waiting.get(frame.id)
      waiting.delete(frame.id)
      // An answer that nobody waits for is decoded all the same, so that the functions in it get released.
      if (resolve) resolve(frame)
      else decode(frame)
      return true
    }
  }
}

/**
 * Acts on the frames that have arrived, in order.
 *
 * Any call may be slow, so none is begun while an earlier answer could be left where the host cannot fetch it: in a
 * microtask, or in the backlog of a socket that is full.
 */
function work(): void {
  noteNoCallRuns()
  willFlush()
  let hasMicrotasks = false
  for (let frame = arrived[nextFrame]; frame; frame = arrived[nextFrame]) {
    const isCall = frame.verb === "call"
    if (isCall && hasMicrotasks) return queueMicrotask(workAfterMicrotasks)
    if (isCall && hasBacklog()) break
    nextFrame++
    if (!actOn(frame)) continue
    if (isCall) return queueMicrotask(workAfterMicrotasks)
    hasMicrotasks = true
  }
  arrived = nextFrame === arrived.length ? [] : arrived.slice(nextFrame)
  nextFrame = 0
  flush()
  // That write may have emptied the backlog, and then no `drain` follows.
  if (arrived.length > 0 && !hasBacklog()) work()
}

/** A tick that a microtask asks for comes once no microtask is left. */
const workAfterMicrotasks = (): void => process.nextTick(work)

export async function connect(serveCall: Serve): Promise<void> {
  serve = serveCall
  const take = splitter((frame) => {
    if (frame.verb === "cancel") withdrawn.add(frame.id)
    arrived.push(frame)
  })
  const handlers = {
    open: sendTo,
    data(_: Socket, bytes: Buffer): void {
      take(bytes)
      work()
    },
    drain(): void {
      flush()
      work()
    },
    close: () => process.exit(0),
  }
  // Bun takes a descriptor here, though the overloads in its types leave that form out.
  await Bun.connect({ fd: MAIN_SOCKET, socket: handlers } as unknown as Bun.UnixSocketOptions<undefined>)
}
