"""Drives the server with Python's `openai`, which holds every reply to OpenAI's own models."""

import openai

client = openai.OpenAI(_strict_response_validation=True)
create = client.chat.completions.create


def user(content):
    return {"role": "user", "content": content}


def say(model, *messages):
    return create(model=model, messages=list(messages)).choices[0].message


def failure(request):
    try:
        request()
    except openai.APIError as error:
        return error
    raise AssertionError("It did not fail.")


assert [model.id for model in client.models.list()] == ["echo", "scripted"]
assert client.models.retrieve("echo").owned_by == "a2a-edge"

first = say("scripted", user("One"))
assert say("scripted", user("One"), first, user("Two")).content == "One|One|Two"
question = say("echo", user("/ask"))
assert say("echo", user("/ask"), question, user("/fail")).content == "/fail"

chunks = list(create(model="scripted", messages=[user("Hi")], stream=True, stream_options={"include_usage": True}))
assert chunks[-1].usage.total_tokens == 10
with client.chat.completions.stream(model="echo", messages=[user("/count 3 5")]) as stream:
    assert stream.get_final_completion().choices[0].message.content == "1 2 3 "

error = failure(lambda: say("echo", user("/fail")))
assert (error.status_code, error.code) == (424, "AGENT_ERROR")
assert "AGENT_ERROR" in failure(lambda: list(create(model="echo", messages=[user("/fail")], stream=True))).message
assert isinstance(failure(lambda: say("nobody", user("Hi"))), openai.NotFoundError)

asked = client.responses.create(model="echo", input="/ask")
answered = client.responses.create(model="echo", input="Blue", previous_response_id=asked.id)
assert (answered.output_text, client.responses.retrieve(asked.id).output_text) == ("Blue", asked.output_text)
with client.responses.stream(model="echo", input="/count 3 5") as stream:
    assert stream.get_final_response().output_text == "1 2 3 "
assert list(client.responses.create(model="echo", input="/fail", stream=True))[-1].response.status == "failed"

queued = client.responses.create(model="echo", input="/sleep 100", background=True)
assert queued.status in ("queued", "in_progress")
assert [client.responses.cancel(queued.id).status for _ in range(2)] == ["cancelled"] * 2
client.responses.delete(queued.id)
assert isinstance(failure(lambda: client.responses.retrieve(queued.id)), openai.NotFoundError)
print("done")
