"""Single steps: the reference backend's answers, and TOSA's for the same operands."""

from collections import defaultdict
from dataclasses import dataclass

from tests.backends.reference.records import Record, read_case_steps
from tests.oracle import model, tosa
from tests.oracle.lowering import lower, views


@dataclass(eq=False)
class Step:
    record: Record
    buffers: list[bytes]

    @property
    def output(self):
        return self.record["views"][-1]

    def ours(self):
        return views.elements_of(self.output, self.buffers[-1])[views.places_of(self.output), ...]

    def lowered(self):
        inputs = zip(self.record["views"][:-1], self.buffers[:-1], strict=True)
        operands = [view and views.read(view, views.buffer_of(view, data)) for view, data in inputs]
        return lower(self.record, operands)


def conformance_steps(build_folder):
    """By operator."""
    found = defaultdict(list)
    for record, buffers in read_case_steps(build_folder):
        found[record["operator"]].append(Step(record, buffers))
    return dict(found)


def in_batches(steps):
    """Dictionaries from steps to their lowered results."""
    batch, tensors = {}, 0
    for step in steps:
        batch[step] = step.lowered()
        tensors += len(model.graph_of([batch[step]], {}))
        if tensors >= model.TENSORS_PER_GRAPH or step is steps[-1]:
            yield batch
            batch, tensors = {}, 0


def run_batch(batch):
    computed = zip(batch.items(), model.run_with_roundings(batch.values()), strict=True)
    # A graph of its own, since CAST rounds to 16 bits only outside the float64 mode.
    return model.run(
        [
            views.narrowed(step.output, tosa.constant(values, result.type))
            for (step, result), values in computed
        ]
    )


def tosa_answers(steps):
    """Each step's result, computed in float64 and stored as its output's type."""
    answers = []
    for batch in in_batches(steps):
        try:
            answers += run_batch(batch)
        except model.ModelError as error:
            error.add_note(f"in one of: {sorted({step.record['case'] for step in batch})}")
            raise
    return answers
