// What a value held before a plugin got it.
import { trackPositions } from "./positions.ts"

/** An object or an array as it was. A member is another snapshot, or a value that cannot be changed in place. */
export class Snapshot {
  /** Undefined for an array. */
  readonly keys: string[] | undefined
  readonly members: unknown[]

  /** `source` is the object that the plugin gets, by which it is known wherever the plugin moves it. */
  constructor(public source: object) {
    if (Array.isArray(source)) {
      this.members = source.map(memberOf)
      if (hasEqualRoundedNumbers(source)) trackPositions(source)
      return
    }
    this.keys = Object.keys(source)
    // This only makes an array of the right length.
    this.members = this.keys.slice()
    // Reading fields inside `for…in` is several times faster than `Object.values`.
    let index = 0
    for (const key in source) this.members[index++] = memberOf((source as Record<string, unknown>)[key])
  }
}

const memberOf = (value: unknown): unknown =>
  typeof value === "object" && value !== null && isPlain(value) ? new Snapshot(value) : value

function hasEqualRoundedNumbers(items: unknown[]): boolean {
  if (!items.some(mayBeRounded)) return false
  const rounded = items.filter(mayBeRounded)
  return new Set(rounded).size < rounded.length
}

/** Tells parsed JSON from the objects that stand for attachments. */
const isPlain = (value: object): boolean => Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype

/** What the plugin was given for a member of a snapshot. */
export const sourceOf = (member: unknown): unknown => (member instanceof Snapshot ? member.source : member)

/** Whether JavaScript may have rounded this number when it parsed it. */
export const mayBeRounded = (value: unknown): value is number =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER

/** Matches an integer that may be rounded, a number such as `1.0` or `1e16`, and a key that looks like an integer. */
export const MAY_CHANGE_IN_JAVASCRIPT = /[:,[]-?(?:\d{16}|\d+\.0[,}\]]|[\d.]+e)|"\d+":/

/** A key as a step of a JSON Pointer. */
export function pointerStep(key: string | number): string {
  const needsEscapes = typeof key === "string" && (key.includes("~") || key.includes("/"))
  return needsEscapes ? `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}` : `/${key}`
}

/** Where a value was in a snapshot. */
export interface Place {
  pointer: string
  key: string | number
  member: unknown
}

/** The places of the values that can be recognised after a move: objects, arrays and rounded numbers. */
export function placesIn(root: Snapshot): Map<unknown, Place[]> {
  const places = new Map<unknown, Place[]>()
  function visit(parent: Snapshot, parentPointer: string): void {
    parent.members.forEach((member, index) => {
      if (!(member instanceof Snapshot) && !mayBeRounded(member)) return
      const key = parent.keys?.[index] ?? index
      const place = { pointer: parentPointer + pointerStep(key), key, member }
      const others = places.get(sourceOf(member))
      if (others) others.push(place)
      else places.set(sourceOf(member), [place])
      if (member instanceof Snapshot) visit(member, place.pointer)
    })
  }
  visit(root, "")
  return places
}
