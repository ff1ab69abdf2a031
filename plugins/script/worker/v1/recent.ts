/** A map that forgets its oldest entry once it is full. */
export class Recent<T> extends Map<string, T> {
  constructor(private readonly capacity: number) {
    super()
  }

  override set(key: string, value: T): this {
    this.delete(key)
    if (this.size >= this.capacity) this.delete(this.keys().next().value ?? "")
    return super.set(key, value)
  }
}
