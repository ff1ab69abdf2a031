// Keeping digits and key order in what a tool hands on or returns. The host's `link::derived` module has the format.
import { editsToMake } from "./edits.ts"
import { MAY_CHANGE_IN_JAVASCRIPT, Snapshot } from "./snapshot.ts"
import { collecting, encode, finish, type Encoded } from "./values.ts"

/** How many of the values that a tool was sent are remembered: its input, and the latest results of its calls. */
const VALUES_KEPT = 8

/** The values that one tool call was sent, as far as JavaScript may have changed them. */
export class ReceivedValues {
  private readonly texts: string[] = []
  private readonly snapshots: Snapshot[] = []

  /** Remembers a value and its JSON. Call this before the plugin gets the value. */
  add(text: string, value: unknown): void {
    if (typeof value !== "object" || value === null || !MAY_CHANGE_IN_JAVASCRIPT.test(text)) return
    if (this.texts.length === VALUES_KEPT) {
      this.texts.splice(1, 1)
      this.snapshots.splice(1, 1)
    }
    this.texts.push(text)
    this.snapshots.push(new Snapshot(value))
  }

  /** Encodes a value so that the host takes each part that the tool was sent from the text that it came as. */
  encode(value: unknown): Encoded {
    if (this.texts.length === 0 || typeof value !== "object" || value === null) return encode(value)
    const attachments: unknown[] = []
    const edits = collecting(attachments, () => editsToMake(value, this.snapshots))
    const texts = this.texts.map((text, index) => {
      const isUsed = edits.some(({ change }) => copiesFrom(change, `/received/${index}`))
      return isUsed ? text : "null"
    })
    return finish(`{"received":[${texts.join(",")}],"value":null}\t${JSON.stringify(edits)}`, attachments)
  }
}

const copiesFrom = (change: unknown, pointer: string): boolean =>
  (change as { copy?: string }).copy?.startsWith(pointer) ?? false
