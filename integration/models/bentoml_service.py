"""A BentoML service for the tests."""

from typing import Any

import bentoml


@bentoml.service(metrics={"enabled": False})
class Texts:
    @bentoml.api
    def describe(self, texts: list[str | None], scale: float = 1) -> list[dict[str, Any]]:
        if "poison" in texts:
            raise ValueError("this text cannot be described")
        return [
            {"size": scale * len(text), "is_even": len(text) % 2 == 0, "words": text.split()}
            if text
            else {"size": None, "is_even": None, "words": None}
            for text in texts
        ]

    @bentoml.api
    def short(self, texts: list[str | None]) -> list[int]:
        return [1] * (len(texts) - 1)
