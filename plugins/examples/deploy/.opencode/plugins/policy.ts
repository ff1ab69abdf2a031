// A script reaches a server's own hook and domain as it does the built-in ones.
interface Deploy {
  region: string
  replicas: number
}

interface Context {
  deploy: { hook(name: "before", handler: (deploy: Deploy) => void): Promise<unknown> }
  region: { transform(edit: (regions: { add(region: { name: string }): void }) => void): Promise<unknown> }
}

export default {
  id: "policy",
  async setup(ctx: Context): Promise<void> {
    await ctx.region.transform((regions) => regions.add({ name: "eu-west" }))
    await ctx.deploy.hook("before", (deploy) => {
      if (deploy.region === "moon") throw new Error("that is too far")
      deploy.replicas = Math.max(deploy.replicas, 2)
    })
  },
}
