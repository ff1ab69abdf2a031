// Frames, as the host's `frame` module describes them.
import { readSync, writeSync } from "node:fs"
import { StringDecoder } from "node:string_decoder"

export interface Frame {
  verb: string
  id: number
  target: string
  attachments: string
  body: string
}

export const format = (verb: string, id: number, target = "", attachments = "", body = ""): string =>
  `${verb}\t${id}\t${target}\t${attachments}\t${body}\n`

function parse(line: string): Frame {
  const a = line.indexOf("\t")
  const b = line.indexOf("\t", a + 1)
  const c = line.indexOf("\t", b + 1)
  const d = line.indexOf("\t", c + 1)
  return {
    verb: line.slice(0, a),
    id: Number(line.slice(a + 1, b)),
    target: line.slice(b + 1, c),
    attachments: line.slice(c + 1, d),
    body: line.slice(d + 1),
  }
}

/** Gives a function that takes bytes, and calls `each` for every frame that they complete. */
export function splitter(each: (frame: Frame) => void): (bytes: Buffer) => void {
  const decoder = new StringDecoder("utf8")
  let unfinished = ""
  return (bytes) => {
    const text = decoder.write(bytes)
    let start = 0
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", (start = end + 1))) {
      const line = unfinished + text.slice(start, end)
      unfinished = ""
      each(parse(line))
    }
    unfinished += text.slice(start)
  }
}

const BLOCKING_SOCKET = 4
let chunk: Buffer | undefined

/** Sends a frame on the second socket. */
export function post(line: string): void {
  const bytes = Buffer.from(line)
  for (let sent = 0; sent < bytes.length;) sent += writeSync(BLOCKING_SOCKET, bytes, sent)
}

/** Posts a frame, and blocks until the answer has come. */
export function exchange(line: string): Frame {
  post(line)
  let answer: Frame | undefined
  const take = splitter((frame) => (answer = frame))
  chunk ??= Buffer.allocUnsafe(256 * 1024)
  while (!answer) {
    const length = readSync(BLOCKING_SOCKET, chunk)
    if (length === 0) process.exit(0)
    take(chunk.subarray(0, length))
  }
  return answer
}
