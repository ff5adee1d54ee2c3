"""Opens the teacher that a user chose, and refuses one that cannot work, before any long work."""

from contrasort.configuration.errors import InputError
from contrasort.steering.teacher.base import Teacher


def open_endpoint(url: object, model: object) -> Teacher:
    """The teacher at `url`, once that has answered. No rows are sent."""
    if not (isinstance(url, str) and "://" in url):
        raise InputError(
            "--teacher must be the URL of an OpenAI-compatible endpoint, such as http://localhost:11434/v1, "
            "or in Python a function."
        )
    if not isinstance(model, str | None):
        raise InputError("--teacher-model must be one string.")
    from contrasort.steering.teacher.endpoint import EndpointTeacher

    teacher = EndpointTeacher(url, model or None)
    teacher.check()
    return teacher
