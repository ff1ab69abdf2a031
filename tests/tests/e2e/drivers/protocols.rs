//! What each protocol sends, and what it makes of a whole answer.

use hookyard::hook::events::Conversation;
use serde_json::{Value, json};

use super::server::{Received, Step, events};
use super::{ANTHROPIC, CHAT, KEY, RESPONSES, Rig, conversation, says, text};

/// A history with every kind of part, in which each protocol has left reasoning.
fn history(options: Value) -> Conversation {
    let thought = |native: Value| json!({ "type": "reasoning", "text": "hm", "native": native });
    let call = |id: &str, input: Value| json!({ "type": "tool-call", "id": id, "name": "look", "input": input });
    let result = |id: &str, result: Value| json!({ "role": "tool", "content": [{ "type": "tool-result", "id": id, "name": "look", "result": result }] });
    let image = json!({ "type": "file", "uri": "data:image/png;base64,AA==", "mime": "image/png" });
    conversation(json!({
        "system": [{ "text": "Be brief." }],
        "tools": { "look": { "description": "Looks", "input": { "type": "object" } } },
        "options": options,
        "messages": [
            { "role": "user", "content": [{ "type": "media", "mediaType": "audio/wav", "media": "AA==", "filename": "a.wav" }] },
            { "role": "assistant", "content": [
                thought(json!({ "openai-chat": { "field": "reasoning_content" } })),
                thought(json!({ "anthropic-messages": { "signature": "sig" } })),
                thought(json!({ "openai-responses": { "id": "rs_1", "encrypted_content": "sealed" } })),
                call("a:1", json!({ "at": 1 })),
                call("b", json!("{not json")),
            ] },
            result("a:1", json!({ "type": "content", "value": [{ "type": "text", "text": "seen" }, image] })),
            result("b", json!({ "type": "error", "value": { "error": "bad" } })),
        ],
    }))
}

const LEFT_OUT: &str = "[a.wav was left out: this model cannot read audio/wav]";

async fn exchange(package: &str, options: Value, reply: Vec<Step>) -> (Received, Value) {
    let rig = Rig::new(package, json!({}), [reply]).await;
    let chunks = rig.send(history(options)).await.unwrap();
    (rig.server.received().remove(0), json!(chunks))
}

/// The chunks of the one answer that each protocol is made to give.
fn answer(native: Value) -> Value {
    json!([
        { "type": "reasoning", "text": "think" },
        { "type": "reasoning-end", "native": native },
        { "type": "text", "text": "Well" },
        { "type": "tool-start", "id": "c1", "name": "look" },
        { "type": "tool-arguments", "id": "c1", "text": "{\"at\":" },
        { "type": "tool-arguments", "id": "c1", "text": "2}" },
        { "type": "tool-end", "id": "c1", "name": "look", "arguments": "{\"at\":2}" },
        { "type": "usage", "input": 60, "output": 7, "reasoning": 3, "cache": { "read": 30, "write": 10 } },
        { "type": "finish", "reason": "tool-calls" },
    ])
}

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }], "usage": null })
}

#[tokio::test]
async fn chat_sends_the_history_and_reads_reasoning_calls_and_usage() {
    let reply = events([
        delta(json!({ "role": "assistant", "content": null, "reasoning_content": "think" })),
        delta(json!({ "content": "Well" })),
        delta(
            json!({ "tool_calls": [{ "index": 0, "id": "c1", "function": { "name": "look", "arguments": "{\"at\":" } }] }),
        ),
        delta(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "2}" } }] })),
        json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }),
        json!({ "choices": [], "usage": {
            "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 30, "cache_write_tokens": 10 },
            "completion_tokens": 10, "completion_tokens_details": { "reasoning_tokens": 3 },
        } }),
    ]);
    let (sent, chunks) = exchange(CHAT, json!({ "maxTokens": 9, "effort": "low", "flavour": "mint" }), reply).await;
    assert_eq!(chunks, answer(json!({ "openai-chat": { "field": "reasoning_content" } })));
    assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
    let call = |id: &str, arguments: &str| json!({ "id": id, "type": "function", "function": { "name": "look", "arguments": arguments } });
    let expected = json!({
        "model": "m", "max_tokens": 9, "flavour": "mint", "stream": true, "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": { "name": "look", "description": "Looks", "parameters": { "type": "object" } } }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": LEFT_OUT },
            { "role": "assistant", "content": null, "reasoning_content": "hm", "tool_calls": [call("a:1", "{\"at\":1}"), call("b", "{}")] },
            { "role": "tool", "tool_call_id": "a:1", "content": "seen" },
            { "role": "tool", "tool_call_id": "b", "content": "{\"error\":\"bad\"}" },
            { "role": "user", "content": [{ "type": "image_url", "image_url": { "url": "data:image/png;base64,AA==" } }] },
        ],
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn chat_tells_calls_apart_by_id_when_they_share_an_index() {
    let call = |id: &str, arguments: &str| {
        delta(json!({ "tool_calls": [{ "id": id, "function": { "name": "look", "arguments": arguments } }] }))
            .to_string()
    };
    let (_, chunks) = exchange(CHAT, json!({}), events([call("x", "{\"cut"), call("y", ""), "[DONE]".into()])).await;
    let ends = chunks.as_array().unwrap().iter().filter(|chunk| chunk["type"] == "tool-end");
    assert_eq!(
        json!(Vec::from_iter(ends.map(|end| [&end["id"], &end["arguments"]]))),
        json!([["x", "{\"cut"], ["y", "{}"]])
    );
}

#[tokio::test]
async fn anthropic_sends_the_history_and_reads_signed_thinking_calls_and_usage() {
    let start =
        |index: u8, block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let more = |index: u8, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let stop = |index: u8| json!({ "type": "content_block_stop", "index": index });
    let usage = json!({ "input_tokens": 60, "output_tokens": 1, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10 });
    let reply = events([
        json!({ "type": "message_start", "message": { "usage": usage } }),
        start(0, json!({ "type": "thinking", "thinking": "" })),
        json!({ "type": "ping" }),
        more(0, json!({ "type": "thinking_delta", "thinking": "think" })),
        more(0, json!({ "type": "signature_delta", "signature": "new" })),
        stop(0),
        start(1, json!({ "type": "text", "text": "" })),
        more(1, json!({ "type": "text_delta", "text": "Well" })),
        stop(1),
        start(2, json!({ "type": "tool_use", "id": "c1", "name": "look", "input": {} })),
        more(2, json!({ "type": "input_json_delta", "partial_json": "{\"at\":" })),
        more(2, json!({ "type": "input_json_delta", "partial_json": "2}" })),
        stop(2),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" },
            "usage": { "input_tokens": null, "output_tokens": 10, "output_tokens_details": { "thinking_tokens": 3 } } }),
        json!({ "type": "message_stop" }),
    ]);
    let options = json!({ "thinking": { "type": "enabled", "budgetTokens": 2000 }, "effort": "low", "seed": 1 });
    let (sent, chunks) = exchange(ANTHROPIC, options, reply).await;
    assert_eq!(chunks, answer(json!({ "anthropic-messages": { "signature": "new" } })));
    assert_eq!(
        [&sent.line, &sent.headers["x-api-key"], &sent.headers["anthropic-version"]],
        ["POST /v1/messages HTTP/1.1", KEY, "2023-06-01"]
    );
    let (cached, said) = (json!({ "type": "ephemeral" }), |text: &str| json!({ "type": "text", "text": text }));
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AA==" } });
    let expected = json!({
        "model": "m", "max_tokens": 32000, "stream": true,
        "thinking": { "type": "enabled", "budget_tokens": 2000 }, "output_config": { "effort": "low" },
        "system": [{ "type": "text", "text": "Be brief.", "cache_control": cached }],
        "tools": [{ "name": "look", "description": "Looks", "input_schema": { "type": "object" } }],
        "messages": [
            { "role": "user", "content": [said(LEFT_OUT)] },
            { "role": "assistant", "content": [
                { "type": "thinking", "thinking": "hm", "signature": "sig" },
                { "type": "tool_use", "id": "a_1", "name": "look", "input": { "at": 1 } },
                { "type": "tool_use", "id": "b", "name": "look", "input": {} },
            ] },
            { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "a_1", "is_error": false, "content": [said("seen"), image] }] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "b", "is_error": true, "content": [said("{\"error\":\"bad\"}")], "cache_control": cached },
            ] },
        ],
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn responses_sends_the_history_and_reads_sealed_reasoning_calls_and_usage() {
    let item = |stage: &str, index: u8, item: Value| json!({ "type": format!("response.output_item.{stage}"), "output_index": index, "item": item });
    let more = |kind: &str, index: u8, delta: &str| json!({ "type": format!("response.{kind}.delta"), "output_index": index, "delta": delta });
    let call =
        |arguments: &str| json!({ "type": "function_call", "call_id": "c1", "name": "look", "arguments": arguments });
    let reply = events([
        json!({ "type": "response.created", "response": {} }),
        item("added", 0, json!({ "type": "reasoning", "id": "rs_2", "summary": [] })),
        json!({ "type": "response.reasoning_summary_part.added" }),
        more("reasoning_summary_text", 0, "think"),
        item(
            "done",
            0,
            json!({ "type": "reasoning", "id": "rs_2", "encrypted_content": "new", "summary": [{ "text": "think" }] }),
        ),
        item("added", 1, json!({ "type": "message", "content": [] })),
        item("done", 1, json!({ "type": "message", "content": [{ "type": "output_text", "text": "Well" }] })),
        item("added", 2, call("")),
        more("function_call_arguments", 2, "{\"at\":"),
        more("function_call_arguments", 2, "2}"),
        item("done", 2, call("{\"at\":2}")),
        json!({ "type": "response.completed", "response": { "incomplete_details": null, "usage": {
            "input_tokens": 100, "input_tokens_details": { "cached_tokens": 30, "cache_write_tokens": 10 },
            "output_tokens": 10, "output_tokens_details": { "reasoning_tokens": 3 },
        } } }),
    ]);
    let (sent, chunks) =
        exchange(RESPONSES, json!({ "reasoningEffort": "low", "reasoningSummary": "auto" }), reply).await;
    assert_eq!(chunks, answer(json!({ "openai-responses": { "id": "rs_2", "encrypted_content": "new" } })));
    let expected = json!({
        "model": "m", "stream": true, "store": false, "instructions": "Be brief.", "reasoning": { "effort": "low", "summary": "auto" },
        "tools": [{ "type": "function", "name": "look", "description": "Looks", "parameters": { "type": "object" }, "strict": false }],
        "input": [
            { "role": "user", "content": [{ "type": "input_text", "text": LEFT_OUT }] },
            { "type": "reasoning", "id": "rs_1", "summary": [{ "type": "summary_text", "text": "hm" }], "encrypted_content": "sealed" },
            { "type": "function_call", "call_id": "a:1", "name": "look", "arguments": "{\"at\":1}" },
            { "type": "function_call", "call_id": "b", "name": "look", "arguments": "{}" },
            { "type": "function_call_output", "call_id": "a:1", "output": [
                { "type": "input_text", "text": "seen" },
                { "type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "auto" },
            ] },
            { "type": "function_call_output", "call_id": "b", "output": "{\"error\":\"bad\"}" },
        ],
    });
    assert_eq!(sent.body, expected);
}

#[tokio::test]
async fn events_may_be_split_anywhere_even_within_a_character() {
    let [head, Step::Event(event), last] = &says(CHAT, "größer")[..] else { unreachable!() };
    let bytes =
        format!(": comment\r\n\r\ndata: {event}\r\n\r\n").into_bytes().into_iter().map(|byte| Step::Bytes(vec![byte]));
    let rig =
        Rig::new(CHAT, json!({}), [[head.clone()].into_iter().chain(bytes).chain([last.clone()]).collect()]).await;
    assert_eq!(rig.ask().await.unwrap()[0], text("größer"));
}
