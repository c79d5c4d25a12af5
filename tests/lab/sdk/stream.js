// Streams one reply with each official SDK, set up by the environment alone, and prints the text or the error.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const model = "model-1", messages = [{role: "user", content: "Hi"}], max_tokens = 50;

async function collect(events, textOf) {
    let text = "";
    for await (const event of await events)
        text += textOf(event) ?? "";
    return text;
}

const calls = [
    () => new Anthropic().messages.stream({model, messages, max_tokens}).finalText(),
    () => collect(new OpenAI().chat.completions.create({model, messages, max_tokens, stream: true,
                                                        stream_options: {include_usage: true}}),
                  chunk => chunk.choices[0]?.delta.content),
    () => collect(new OpenAI().responses.create({model, input: "Hi", max_output_tokens: max_tokens, stream: true}),
                  event => event.delta),
];

const send = globalThis.fetch;
let attempts = 0;
globalThis.fetch = (...request) => (attempts++, send(...request));

for (const call of calls)
    console.log(await call().catch(error => error.message));
console.log(`${attempts} attempts`);
