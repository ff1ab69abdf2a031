// Following the items of an array that holds two large integers which were rounded to the same number. Once one of
// them has been removed, no comparison can tell which. So the array's own methods keep track.
import type { Origins } from "./origins.ts"

const tracked = new WeakMap<unknown[], Origins>()

export const positionsOf = (array: unknown[]): Origins | undefined => tracked.get(array)

/** Gives the array methods that do to `positions` what they do to its items. They are not enumerable. */
export function trackPositions(array: unknown[], positions: Origins = [...array.keys()]): void {
  tracked.set(array, positions)
  // Each method, with how many of its first arguments are not items to insert.
  const methods = { shift: 0, unshift: 0, reverse: 0, splice: 2, slice: 2, toSpliced: 2, toReversed: 0 }
  for (const [name, leading] of Object.entries(methods)) {
    const method = Reflect.get(Array.prototype, name) as (...parameters: unknown[]) => unknown
    const value = (...parameters: unknown[]): unknown => {
      // `push` and `pop` change only the length.
      positions.length = array.length
      const withoutItems = parameters.map((parameter, index) => (index < leading ? parameter : undefined))
      const resultPositions = method.apply(positions, withoutItems)
      const result = method.apply(array, parameters)
      const isNewArray = name !== "shift" && Array.isArray(result) && result !== array
      if (isNewArray) trackPositions(result, resultPositions as Origins)
      return result
    }
    Object.defineProperty(array, name, { value, configurable: true, writable: true })
  }
}
