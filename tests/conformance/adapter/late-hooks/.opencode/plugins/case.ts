// A finished text is edited before it is stored, a small model writes the title, and a turn can end at its compaction.
import type { Plugin } from "@opencode-ai/plugin"
import { systemText, textOf, type Step } from "../../kit/model.ts"
import { until } from "../../kit/report.ts"
import { data, open, scenario, serveModel, storedText, turn } from "../../kit/v1.ts"

export const Case: Plugin = async ({ client }) => {
  const answer: Step = ({ body }) => {
    const text = textOf(body.messages.at(-1))
    return text.includes("Reply with a title") ? "A small title" : text.includes("Summarise") ? "Summary." : "Hello."
  }
  const requests = serveModel(Array(9).fill(answer))
  let asked = 0
  scenario(async () => {
    const path = { id: (await data(client.session.create({ body: {} }))).id }
    await turn(client, path.id, "Hi.")
    const title = await until(async () => (await data(client.session.get({ path }))).title)
    const titleModel = requests.find((request) => !systemText(request))?.body.model

    // The first answer fills this model's window, so the second turn begins with a compaction.
    const [full, model] = [await open(client), { providerID: "scripted", modelID: "tiny" }]
    for (const text of ["One.", "Two."]) await turn(client, full, text, { model })
    const continued = !textOf(requests.at(-1)!.body.messages.at(-1)).includes("Summarise")
    return { stored: await storedText(client, path.id), title, titleModel, continued, asked }
  })
  return {
    "experimental.text.complete": async (_, output) => {
      output.text = output.text.toUpperCase()
    },
    "experimental.provider.small_model": async ({ provider }, output) => {
      output.model = provider.models.tiny
    },
    "experimental.compaction.autocontinue": async (_, output) => {
      asked++
      output.enabled = false
    },
  }
}
