// Leaves the fuzzer no shell, no file tool and no provider, not even one that a key would make available.
export default {
  id: "harmless",
  async setup(ctx: any) {
    await ctx.tool.transform((editor: any) => editor.list().forEach(({ id }: any) => id === "nod" || editor.remove(id)))
    await ctx.provider.transform((editor: any) => {
      editor.list().forEach(({ provider }: any) => editor.remove(provider.id))
      if (editor.list().length > 0) throw new Error("a provider is left")
    })
  },
}
