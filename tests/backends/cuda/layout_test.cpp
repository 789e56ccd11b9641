#include "backends/cuda/layout.h"

#include <algorithm>

#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

constexpr std::int64_t kTokens = 257'152;
constexpr std::int64_t kWidth = 2048;

TEST_CASE("weights of bytes take a byte each, also past 4 GiB, and need 1 MiB of pinned memory") {
  constexpr int kLayers = 10;
  constexpr std::size_t kLayerBytes = kTokens * kWidth;
  std::vector<Buffer> buffers{{BufferKind::Input, DType::BF16, kWidth},
                              {BufferKind::Output, DType::F32, kTokens},
                              {BufferKind::Constant, DType::F32, kTokens}};
  buffers.insert(buffers.end(), kLayers, {BufferKind::Constant, DType::U8, kTokens * kWidth});
  const auto last = static_cast<BufferId>(buffers.size() - 1);
  const View inputs[] = {dense_view(0, DType::BF16, {1, 1, kWidth}),
                         dense_view(last, DType::U8, {1, kTokens, kWidth}),
                         {},
                         {},
                         {},
                         dense_view(2, DType::F32, {kTokens})};
  const Step steps[] = {{Matmul{}, inputs, dense_view(1, DType::F32, {1, 1, kTokens})}};
  const Method methods[] = {{"main", steps}};
  testing::GuardedBlock block(1 << 20);
  Arena arena = block.arena();
  const Result<Program> program = Program::verify(buffers, methods, arena);
  require_ok(program.status());

  const BackendSettings settings{.cuda = {.workspace_bytes = 0}};
  const Result<Footprint> footprint = backend().measure(program.value(), settings, arena);
  require_ok(footprint.status());
  CHECK(footprint.value().device == kLayers * kLayerBytes + 2 * kTokens * 4 + kWidth * 2);
  CHECK(footprint.value().pinned == 1 << 20);

  testing::GuardedBlock scratch(Layout::scratch_bytes(program.value()));
  const Result<Layout> layout = Layout::plan(program.value(), settings, arena, scratch.arena());
  require_ok(layout.status());
  const PolicyMemory memory(program.value(), layout.value(), 0, nullptr, 0);
  const View last_row = testing::slice(inputs[Matmul::kRight], 1, kTokens - 1, 1);
  CHECK(reinterpret_cast<std::uintptr_t>(memory.addresses(0).of(last_row)) ==
        kTokens * 4 + kLayers * kLayerBytes - kWidth);
}

TEST_CASE("a gather reaches the last row of a table of 527 million bytes") {
  testing::ProgramBuilder builder;
  const Dims row{1, 1, kWidth};
  // Only that row is written, so the virtual GPU faults on a read of any other.
  const View table = builder.add_tensor(BufferKind::Activation, {1, kTokens, kWidth}, DType::U8);
  const View bytes = builder.add_tensor(BufferKind::Constant, row, DType::U8);
  const std::span<std::byte> expected = builder.contents(bytes.buffer);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    expected[index] = static_cast<std::byte>(index % 251);
  }
  builder.add_step(Copy{}, {bytes}, testing::slice(table, 1, kTokens - 1, 1));
  const View token = builder.add_tensor(BufferKind::Input, {1, 1, 1}, DType::I32);
  const View output =
      builder.add_step(Gather{}, {table, testing::broadcast(token, row)}, BufferKind::Output);
  const Result<Program> program = builder.build();
  require_ok(program.status());

  const auto opened = BackendHarness::open(backend(), program.value(), builder.constants());
  require_ok(opened.status());
  Executor& executor = opened.value()->executor();
  const std::int32_t last[] = {kTokens - 1};
  require_ok(executor.write(token.buffer, dense_rows(std::as_bytes(std::span(last)))));
  require_ok(executor.run(0));
  CHECK(std::ranges::equal(executor.read(output.buffer), builder.constants()[bytes.buffer]));
}

}  // namespace
}  // namespace actuon::cuda
