"""Names groups through an OpenAI-compatible endpoint."""

from collections.abc import Sequence

from contrasort.naming.chat import SENT, ChatNamer
from contrasort.runtime.chat import ChatClient, Prompt
from contrasort.runtime.responses import Reply

_SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "description": {"type": "string"}},
    "required": ["name", "description"],
    "additionalProperties": False,
}


class EndpointNamer(ChatNamer):
    def __init__(self, url: str, model: str | None, instruction: str) -> None:
        super().__init__(instruction)
        self._client = ChatClient(url, model, role="namer")
        self._client.endpoint.announce(SENT)

    def _ask(self, prompts: Sequence[str]) -> list[object]:
        outcomes = dict(self._client.ask([Prompt(prompt, _SCHEMA) for prompt in prompts]))
        return [own.text if isinstance(own, Reply) else own for _, own in sorted(outcomes.items())]
