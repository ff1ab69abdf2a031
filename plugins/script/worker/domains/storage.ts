import type { Domain } from "./mod.ts"

export const storage: Domain = {
  extend: (members, plugin) => ({
    ...members,
    get: (key: string) => plugin.flavour.lift(async () => (await plugin.call<unknown[]>("storage.get", { key }))[0]),
    set: (key: string, value: unknown) => plugin.flavour.lift(() => plugin.call("storage.set", { key, value })),
    remove: (key: string) => plugin.flavour.lift(() => plugin.call("storage.remove", { key })),
  }),
}
