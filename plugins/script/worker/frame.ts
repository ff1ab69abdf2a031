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

const ZERO = "0".charCodeAt(0)

/** Parses the line from `start` to `end`. Each field is cut from the text itself, which spares a string for the line. */
function parse(text: string, start: number, end: number): Frame {
  const isCall = text.startsWith("call", start)
  const afterVerb = isCall ? start + "call".length : text.indexOf("\t", start)
  let afterID = afterVerb + 1
  let id = 0
  // Of the characters here, only the tab comes before the digits.
  for (; text.charCodeAt(afterID) >= ZERO; afterID++) id = id * 10 + text.charCodeAt(afterID) - ZERO
  const afterTarget = text.indexOf("\t", afterID + 1)
  const afterAttachments = text.indexOf("\t", afterTarget + 1)
  return {
    verb: isCall ? "call" : text.slice(start, afterVerb),
    id,
    target: text.slice(afterID + 1, afterTarget),
    attachments: text.slice(afterTarget + 1, afterAttachments),
    body: text.slice(afterAttachments + 1, end),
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
      if (unfinished) {
        const line = unfinished + text.slice(start, end)
        unfinished = ""
        each(parse(line, 0, line.length))
      } else each(parse(text, start, end))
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
