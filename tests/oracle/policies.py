"""A bundle's whole program in TOSA, beside its run on the reference backend."""

from collections import defaultdict

import numpy as np

from tests.backends.reference.records import read_records
from tests.oracle import model
from tests.oracle.lowering import lower, views


class Memory:
    """TOSA's side of every buffer. Only the weights and the host's writes come from outside."""

    def __init__(self):
        self.given = {}
        self.computed = {}

    def buffer_of(self, view):
        if view["buffer"] in self.computed:
            return self.computed[view["buffer"]]
        return views.buffer_of(view, self.given.get(view["buffer"], bytes(view["bytes"])))

    def execute(self, step):
        *inputs, output = step["views"]
        result = lower(step, [view and views.read(view, self.buffer_of(view)) for view in inputs])
        self.computed[output["buffer"]] = views.write(output, self.buffer_of(output), result)


class Recording:
    """What the runtime asked of the reference backend while it played a bundle's test cases."""

    def __init__(self, build_folder, bundle):
        program = build_folder / "bin/reference_dump_policy"
        (signature, _), *self.events = read_records(program, bundle)
        self.chunk_buffer = signature["chunk_buffer"]
        self.spreads = np.array(signature["spreads"])

    def blobs(self, event):
        """By buffer, in order."""
        found = defaultdict(list)
        for record, blobs in self.events:
            if record["event"] == event:
                found[record["buffer"]] += blobs
        return found

    def our_chunks(self):
        return [np.frombuffer(blob, np.float32) for blob in self.blobs("read")[self.chunk_buffer]]

    def lowered_chunks(self, replacements):
        methods, memory = defaultdict(list), Memory()
        for record, blobs in self.events:
            match record:
                case {"event": "step", "method": method}:
                    methods[method].append(record)
                case {"event": "constant" | "write", "buffer": buffer}:
                    memory.given[buffer] = replacements.get(buffer, blobs[0])
                case {"event": "reset"}:
                    memory.computed.clear()
                case {"event": "run", "method": method}:
                    for step in methods[method]:
                        memory.execute(step)
                case {"event": "read", "buffer": self.chunk_buffer}:
                    yield memory.computed[self.chunk_buffer]

    def errors(self, replacements=None):
        """The largest of each chunk, in normalised units. `replacements` holds bytes by buffer."""
        lowered = self.lowered_chunks(replacements or {})
        for ours, chunk in zip(self.our_chunks(), lowered, strict=True):
            theirs = model.run_in_parts(chunk).astype(np.float64)
            differences = np.abs(ours - theirs).reshape(-1, len(self.spreads))
            yield np.max(differences / self.spreads)
