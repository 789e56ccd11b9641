// From a traced graph to a bundle.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/bundle/contents.h"
#include "tools/compiler/builder.h"
#include "tools/compiler/lowering.h"
#include "tools/compiler/pipeline.h"

namespace actuon::compiler {

/// A verified program whose method "chunk" writes the whole action chunk. A method "prompt" comes
/// before it if some steps need run only when the task changes. With a loop, "chunk" runs before
/// it, "loop" is one run, and "finish" writes the chunk.
struct Compiled {
  Lowered program;
  std::vector<Feature> features;  ///< Feature `i` is in buffer `i`.
  Episode episode;
};

/// Runs every pass. The graph's result must be float32 [chunk length, joints].
Result<Compiled> compile(Traced traced);

/// The same, with `passes` in place of `pipeline()`.
Result<Compiled> compile(Traced traced, std::span<const Pass> passes);

enum class Stripping : std::uint8_t { None, Provenance };

/// Writes a bundle. The signature's inputs, chunk, draws, carried tensors and other buffers, and
/// the schedule's entries, come from `compiled`, whatever the arguments hold there. A program with
/// a prompt needs the bytes of a `text` section.
Status write_compiled(const Compiled& compiled, Signature signature, Schedule schedule,
                      const TestCases& tests, const std::string& path,
                      std::span<const std::byte> text = {}, Stripping stripping = Stripping::None);

}  // namespace actuon::compiler
