#include "tests/backends/cuda/support.h"

namespace actuon::cuda {

void require_ok(const Status& status) {
  REQUIRE_MESSAGE(status.ok(), std::string(status.message()));
}

void check_failure(const Status& status, Code code, const std::string& words) {
  const std::string message = status.message();
  CHECK_MESSAGE(status.code() == code, message);
  CHECK_MESSAGE(message.find(words) != std::string::npos, message);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  CHECK(cuInit(0) == CUDA_SUCCESS);
  CHECK(cuCtxGetCurrent(&context) == CUDA_SUCCESS);
  return context;
}

Accumulator::Accumulator() {
  const View input = builder.add_tensor(BufferKind::Input, {2, 3});
  const View total = builder.add_tensor(BufferKind::State, {2, 3});
  const Pointwise multiply_add = testing::expression({{Opcode::Input, 0},
                                                      {Opcode::Input, 1},
                                                      {Opcode::Input, 2},
                                                      {Opcode::Multiply, 0, 1},
                                                      {Opcode::Add, 3, 2}});
  const View sum =
      builder.add_step(multiply_add, {input, builder.add_constant({2, 3}, weights), total});
  builder.add_step(Copy{}, {sum}, total);
  frame = input.buffer;
  result = builder.add_step(Copy{}, {total}, BufferKind::Output).buffer;
  const Result<Program> built = builder.build();
  require_ok(built.status());
  program = built.value();
}

Accumulator::~Accumulator() {
  CHECK(live_objects.change() == 0);
  CHECK(reclaimed_objects.change() == 0);
  CHECK(current_context() == context_before);
}

Result<std::unique_ptr<BackendHarness>> Accumulator::try_open() const {
  return BackendHarness::open(backend(), *program, builder.constants(), settings);
}

std::unique_ptr<BackendHarness> Accumulator::open() const {
  auto opened = try_open();
  require_ok(opened.status());
  return std::move(opened.value());
}

Floats Accumulator::run(BackendHarness& harness) const {
  require_ok(harness.executor().run(0));
  return harness.read(result);
}

CallersContext::CallersContext(Kind kind) : kind_(kind) {
  if (kind == kPrimary) {
    REQUIRE_CUDA(cuDevicePrimaryCtxRetain(&handle, 0));
    REQUIRE_CUDA(cuCtxPushCurrent(handle));
    return;
  }
#if CUDA_VERSION >= 13000
  REQUIRE_CUDA(cuCtxCreate(&handle, nullptr, 0, 0));
#else
  REQUIRE_CUDA(cuCtxCreate(&handle, 0, 0));
#endif
}

CallersContext::~CallersContext() {
  CUcontext popped = nullptr;
  CHECK(cuCtxPopCurrent(&popped) == CUDA_SUCCESS);
  CHECK(popped == handle);
  CHECK((kind_ == kPrimary ? cuDevicePrimaryCtxRelease(0) : cuCtxDestroy(handle)) == CUDA_SUCCESS);
}

DeviceFloats::DeviceFloats(const Floats& values) {
  REQUIRE_CUDA(cuMemAlloc(&address, values.size() * sizeof(float)));
  REQUIRE_CUDA(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(float)));
  REQUIRE_CUDA(cuCtxSynchronize());
}

DeviceFloats::~DeviceFloats() {
  cuMemFree(address);
}

InputRows DeviceFloats::rows(std::size_t pitch, std::size_t offset) const {
  return {.data = reinterpret_cast<const std::byte*>(address + offset),
          .rows = Accumulator::kRows,
          .row_bytes = Accumulator::kRowBytes,
          .pitch = pitch,
          .on_device = true};
}

}  // namespace actuon::cuda
