// Writes which members of the context and of its editors are there, and which hooks can be registered.
const members: string[] = await Bun.file("members.json").json()

export default {
  id: "v2",
  async setup(ctx: any) {
    const [editor, found]: Record<string, unknown>[] = [{}, {}]
    for (const [name, domain] of Object.entries<any>(ctx)) {
      if (Object.hasOwn(domain, "transform")) await domain.transform((given: unknown) => void (editor[name] = given))
    }
    const at = (path: string) => path.split(".").reduce((parent: any, name) => parent?.[name], { ctx, editor })
    for (const member of members) {
      const [, domain, hook] = /^hook:((?:experimental\.)?\w+)\.(.*)/.exec(member) ?? []
      if (hook) found[member] = (await at(`ctx.${domain}`)?.hook(hook, () => {})) !== undefined
    }
    void ctx.plugin.ready().then(() => {
      for (const member of members) if (/^(ctx|editor)\./.test(member)) found[member] = at(member) !== undefined
      return Bun.write("v2.json", JSON.stringify(found))
    })
  },
}
