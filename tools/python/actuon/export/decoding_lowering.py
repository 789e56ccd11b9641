"""Hands the markers of `decoding` to the builder."""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from actuon._compiler import Builder, Error, Value
from actuon.export.markers import BEGIN, CHOOSE, FAIL_IF, UNTIL
from actuon.export.operators.entry import constant


class DecodingLowering:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._hints: Value | None = None
        self.entries: dict[object, Callable[..., Value | list[Value]]] = {
            BEGIN: builder.begin_loop,
            UNTIL: self._until,
            CHOOSE: self._choose,
            FAIL_IF: self._fail_if,
        }

    def build(self, node: fx.Node, value_of: Callable[[fx.Node], Any]) -> Value | list[Value]:
        def typed(operand: fx.Node) -> Any:
            """A constant of integers arrives as float32."""
            is_integer = operand.meta["val"].dtype in (torch.int32, torch.int64)
            return self._builder.to_integer(value_of(operand)) if is_integer else value_of(operand)

        return self.entries[node.target](*fx.node.map_arg(node.args, typed))

    def _until(self, following: list[Value], done: Value, _: Value, most: int) -> list[Value]:
        return self._builder.end_loop(following, done, most)

    def _choose(self, scores: Value, number: Value, most: int) -> Value:
        """A hint is a place and a slack. It wins if its score is within that of the best."""
        builder = self._builder
        self._hints = self._hints or builder.hints(2 * most)
        if self._hints.shape != (2 * most,):
            raise Error(f"expected one count of choices, got {most} after another")
        table = builder.reshape(self._hints, (2, most))
        hint = builder.gather(table, 1, builder.expand(builder.reshape(number, (1, 1)), (2, 1)))
        place, slack = (builder.reshape(builder.slice(hint, 0, at, at + 1), (1,)) for at in (0, 1))
        best = builder.reduce("argmax", scores, 0)
        hinted = builder.binary("add", builder.gather(scores, 0, builder.to_integer(place)), slack)
        is_near = builder.compare("less", builder.gather(scores, 0, best), hinted)
        return builder.to_integer(builder.select(is_near, place, best))

    def _fail_if(self, value: Value, failed: Value, reason: str) -> Value:
        self._builder.fail_if(failed, reason)
        return self._builder.select(failed, constant(self._builder, torch.nan), value)
