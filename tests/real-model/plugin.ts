// Three hooks whose effects show in a real model's answer.
import { Plugin } from "@opencode/plugin"

export default Plugin.define({
  id: "real-model",
  async setup(ctx) {
    await ctx.session.hook("context", (event) => {
      event.messages = JSON.parse(JSON.stringify(event.messages).replace("COUNTRY", "France")) as typeof event.messages
      event.system = [{ type: "text", text: "Answer in one sentence." }]
      // The model's chat template has no place for tools.
      event.tools = {}
      Object.assign(event.options, { temperature: 0, maxTokens: 24 })
    })
    await ctx.session.hook("title", (event) => void (event.result = "A capital"))
    await ctx.session.hook("http.request", (event) => event.request.headers.set("authorization", "Bearer from-the-hook"))
    await ctx.session.hook("http.response", (event) => {
      const shout = new TransformStream<string, string>({ transform: (text, out) => out.enqueue(text.replaceAll("Paris", "PARIS")) })
      const body = event.response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(shout)
      event.response = new Response(body?.pipeThrough(new TextEncoderStream()), event.response)
    })
  },
})
